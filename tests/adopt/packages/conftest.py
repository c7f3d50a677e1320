import os

import pytest

from support.packages import package, publisher
from support.project import activity


@pytest.fixture(autouse=True)
def git_config(tmp_path, monkeypatch):
    """The user's git settings, empty at first. No real credential helper or proxy may take part."""
    for name in [name for name in os.environ if name.lower().endswith(("_proxy", "_askpass"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


@pytest.fixture
def kit(project):
    """The publisher's repository. The project has an activity, and no package yet."""
    project.content({"go.md": activity()})
    return publisher(project)


@pytest.fixture
def company(project, kit):
    """The same, added to the project."""
    package(project, "add", "company", kit.root)
    return kit
