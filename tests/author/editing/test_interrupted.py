"""Commands finish after a kill, and keep modes and links."""

import os
import shutil
import stat

import pytest

from support.interrupt import copy_of, forks, interrupted, killed, state
from support.project import Project, activity

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs modes and symbolic links")
MOVE, SPLIT = ("mv", "r", "s"), ("split", "r/a", "--plan", "plan.toml")


@pytest.fixture
def project(project):
    texts = {"r/a.md": "# A\n\n## B\n\nONE\n\n## C\n\nTWO\n", "r/b.md": "THREE\n"}
    project.content(texts | {"go.md": activity("r/a", "r/b")})
    (project.root / "content/r/a.md").chmod(0o600)
    (project.root / "content/r").chmod(0o700)
    head = project.run("split", "r/a").stdout.partition("\n[section.")[0]
    return project.write({"plan.toml": f'{head}\n[section.b]\nto = "s/a"\n[section.c]\nto = "c"\n'})


@forks
@pytest.mark.parametrize("command", [MOVE, SPLIT])
def test_a_kill_at_every_write_is_finished_by_the_same_command(project, command):
    whole, kills = copy_of(project, "whole"), 0
    assert whole.run(*command).exit_code == 0
    for copy in interrupted(project, *command):
        assert copy.run(*command).exit_code == 0
        assert state(copy) == state(whole)
        assert not list(copy.root.glob(".playbind/unfinished-*"))
        kills += 1
    assert kills >= 5


@forks
def test_a_killed_move_is_not_finished_over_an_edit(project):
    assert killed(project, 2, *MOVE)
    project.content({"r/b.md": "EDITED\n"})
    assert "content/r/b.md has changed" in project.run(*MOVE).stderr
    assert (project.read("content/r/b.md"), project.read("content/s/b.md")) == ("EDITED\n", "THREE\n")


@forks
def test_a_record_that_came_with_a_checkout_is_not_obeyed(project):
    assert killed(project, 2, *MOVE)
    clone = Project(shutil.copytree(project.root, project.root.with_name("clone")))
    assert "Finished" not in clone.run(*MOVE).stdout
    assert "Finished" in project.run(*MOVE).stdout


@pytest.mark.parametrize("command", [MOVE, SPLIT])
def test_private_text_stays_private(project, command):
    assert project.run(*command).exit_code == 0
    modes = [stat.S_IMODE((project.root / path).stat().st_mode) for path in ("content/s", "content/s/a.md")]
    assert modes == [0o700, 0o600]


def test_a_folder_that_a_link_leads_to_is_not_moved(project):
    (project.root / "rules").symlink_to("content/r")
    assert "would then lead nowhere" in project.run(*MOVE).stderr


@pytest.mark.parametrize("tool", ["claude", "codex"])
def test_disconnect_leaves_no_dangling_link(project, tool):
    project.write({"AGENTS.md": "", "servers.json": "{}\n"}).build()
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    (project.root / ".mcp.json").symlink_to("servers.json")
    assert project.run("connect", tool, "--no-check").exit_code == 0
    assert project.run("disconnect", tool).exit_code == 0
    assert (project.read("CLAUDE.md"), project.read(".mcp.json")) == (project.read("AGENTS.md"), "{}\n")
    assert (project.root / "CLAUDE.md").is_symlink()


def test_import_keeps_a_private_original_private(project):
    (project.write({"AGENTS.md": "PRIVATE\n"}).root / "AGENTS.md").chmod(0o600)
    assert project.run("import").exit_code == 0
    (path,) = (path for path, data in project.files("content").items() if b"PRIVATE" in data)
    assert stat.S_IMODE((project.root / path).stat().st_mode) == 0o600
