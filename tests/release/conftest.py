import sys

import pytest

from release.layout import FIRST, SECOND, fill_postgres, lay_out, recorded


@pytest.fixture(params=[FIRST, SECOND])
def release(request):
    return request.param


@pytest.fixture
def facts(release):
    """What the release printed, and the names that it gave out."""
    return recorded(release, "facts")


@pytest.fixture
def released(release, project, monkeypatch):
    """The sample project, as the release left it."""
    lay_out(release, project.root)
    monkeypatch.chdir(project.root)
    # A run imports the workflow's code into this process, and the next test has its own copy of that code.
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield project
    sys.modules.pop("refund_steps", None)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, release, facts):
    """What the release left in one store, with the `flags` that choose that store."""
    if request.param == "sqlite":
        return facts["sqlite"] | {"flags": []}
    url = request.getfixturevalue("postgres_url")
    fill_postgres(release, url)
    return facts["postgres"] | {"flags": ["--store", url]}
