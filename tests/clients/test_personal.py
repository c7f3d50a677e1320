"""A user's own hooks and rules, in a throwaway home."""

import pytest

from clients.session import CLIENTS, connect, run_client
from playbind.tools import all_tools
from support.project import Project, document

PUSH = ["shell", "touch pushed; git push"]


@pytest.fixture
def home(project, client, tmp_path, monkeypatch):
    home = Project(tmp_path / "own-home")
    rules = {
        "style.md": document(body="RULE-style.\n", always=True),
        "push.md": document(body="RULE-push.\n", enforce={"forbid_command": "git push"}, always=False),
    }
    home.write({f".config/playbind/content/{name}": text for name, text in rules.items()})
    with monkeypatch.context() as as_that_user:
        as_that_user.setenv("HOME", str(home.root))
        as_that_user.chdir(project.root)
        for tool in all_tools():
            as_that_user.delenv(tool.home_variable, raising=False)
        result = project.write({"sub/a.txt": ""}).commit().run("connect", client, "--user", "--no-check")
    assert result.exit_code == 0, result.output
    return home.root


@pytest.mark.parametrize("client", CLIENTS)
def test_they_hold_in_a_subfolder_of_a_repository_without_playbind(project, client, home):
    first, *_, last = run_client(client, project.root, [PUSH], folder="sub", home=home, path=()).requests
    assert (first.rules, last.rules) == ({"style": 1}, {"style": 1, "push": 1})
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("client", CLIENTS)
def test_beside_the_projects_hooks_nothing_comes_twice(project, client, home):
    tag = document(body="RULE-tag.\n", send_when={"command": "git tag"})
    connect(project.content({"team.md": document(body="RULE-team.\n", always=True), "tag.md": tag}), client)
    script = [PUSH, PUSH, ["shell", "git tag first"], ["shell", "git tag second"]]
    last = run_client(client, project.root, script, home=home).requests[-1]
    assert last.rules == {"team": 1, "style": 1, "push": 2, "tag": 1}
    assert (project.git("tag"), project.git("status", "--porcelain")) == ("second\n", "")
