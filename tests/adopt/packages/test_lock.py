"""The copy is held to the lock, and the lock to the settings, at no cost to a build with nothing to do."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from playbind.adopt.export.run import plan_exports
from playbind.base.files import Disk, Edits
from playbind.compile.build import build
from playbind.compile.workspace import Workspace
from support.packages import codes, committable, package, refusal, set_keys
from support.project import Project, activity, document

COPY = "content/.packages/company"


@pytest.fixture
def with_script(project, kit):
    kit.content({"rules/run.md": "Run [this](run.sh).\n", "rules/run.sh": "echo one\necho two\n"}).commit()
    package(project, "add", "company", kit.root)
    project.build()
    return kit


def test_a_copy_that_git_ignores_may_not_make_tracked_files(project, with_script):
    project.write({".gitignore": ".packages/\n"}).content({"ours.md": document(always=True)}).commit()
    assert [error.code for error in project.errors()] == ["ignored-source"]


def test_a_checkout_with_crlf_builds_with_the_source_gone(project, with_script):
    project.commit().git("clone", "--config", "core.autocrlf=true", ".", "../clone")
    clone = Project(project.root.parent / "clone")
    assert all(
        "\r\n" in clone.read(path) for path in (f"{COPY}/rules/run.sh", f"{COPY}/safety.md", "playbind.lock")
    )
    assert "up to date" in package(clone, "update").stdout
    with_script.root.rename(with_script.root.with_name("gone"))
    assert clone.run("check").exit_code == 0
    assert not clone.git("status", "--porcelain")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("rules/testing.md", "Edited.\n"),
        ("rules/testing.md", None),
        ("rules/run.sh", "Edited.\n"),
        ("rules/more.md", "Added.\n"),
        (".hidden/more.sh", "Added.\n"),
    ],
)
def test_any_change_to_the_copy_is_one_error_and_can_be_undone(project, with_script, path, text):
    before = committable(project)
    (error,) = project.write({f"{COPY}/{path}": text}).errors()
    assert (error.code, error.path) == ("edited-package", f"{COPY}/{path}")
    with_script.content({"rules/testing.md": "TEST-V2\n"}).commit()
    assert "restored" in package(project, "update", "--locked").stdout
    assert committable(project) == before
    assert text is None or project.read(f".playbind/edited/company/{path}") == text


def test_litter_in_the_copy_is_no_change(project, company):
    project.write({f"{COPY}/.DS_Store": "x", f"{COPY}/rules/.testing.md.swp": "x"}).build(strict=True)


def test_an_unsaved_edit_and_a_watched_one_are_noticed(project, company):
    workspace = Workspace.open(project.root)
    assert not workspace.diagnostics
    (error,) = workspace.with_edits(Edits({f"{COPY}/rules/testing.md": b"Edited.\n"})).diagnostics
    assert "replaces: company:rules/testing" in error.help
    project.write({f"{COPY}/safety.md": "Edited.\n"})
    assert workspace.refresh(only=[f"{COPY}/safety.md"])
    assert codes(workspace.diagnostics) == ["edited-package"]


@pytest.mark.parametrize("keys", [{"ref": "main"}, {"path": "content"}])
def test_settings_that_differ_from_the_lock(project, company, keys):
    project.build()
    (error,) = set_keys(project, **keys).errors()
    assert (error.code, error.line) == ("stale-lock", 3)
    assert codes(refusal(project, "update", "--locked")) == ["stale-lock"]
    package(project, "update")
    project.build()


@pytest.mark.parametrize(
    "lock", [None, "", "<<<<<<< HEAD\n", "[]", '{"format": 1, "packages": {"company": {}}}']
)
def test_a_missing_or_damaged_lock_is_written_afresh(project, company, lock):
    project.build()
    before = project.read("playbind.lock")
    assert "playbind package update" in project.write({"playbind.lock": lock}).errors()[0].help
    package(project, "update")
    assert project.read("playbind.lock") == before


def test_a_name_in_the_lock_is_never_a_path(project, company):
    project.write({"playbind.lock": project.read("playbind.lock").replace('"company"', '".."')})
    assert codes(refusal(project, "remove", "..")) == ["bad-lock"]


def test_a_newer_lock_is_left_alone(project, company):
    project.write({"playbind.lock": '{"format": 2}'})
    assert codes(refusal(project, "update")) == ["newer-lock"]


def test_a_package_taken_out_of_the_settings_by_hand(project, company):
    assert "package remove company" in project.write({"playbind.toml": ""}).errors()[0].help
    package(project, "remove", "company")
    assert list(committable(project)) == ["content/go.md", "playbind.toml"]


def test_the_lock_holds_no_time(project, company):
    (locked,) = json.loads(project.read("playbind.lock"))["packages"].values()
    assert sorted(locked) == ["commit", "files", "git", "left_out", "path", "ref"]
    assert locked["commit"] == company.git("rev-parse", "HEAD").strip()


@pytest.mark.skipif(sys.platform == "win32", reason="files have no stamps there")
def test_a_build_with_nothing_to_do_reads_no_file_of_a_package(project, with_script):
    read = []

    class Watched(Disk):
        def read(self, path, limit=None):
            read.append(path)
            return super().read(path, limit)

    shutil.rmtree(project.root / ".playbind")
    for _ in range(2):
        read.clear()

        files = Watched(project.root, clock=lambda: time.time_ns() + 10**10)
        assert build(Workspace(files, use_cache=True), plan_exports).ok
    assert {path for path in read if not path.startswith("dist/")} == {"playbind.toml"}


def test_a_project_without_packages_loads_none_of_their_code(project):
    project.content({"go.md": activity("a"), "a.md": document(), ".packages/old/a.md": "Text.\n"})
    script = "import playbind, sys; assert playbind.build('.', strict=True); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project.root, text=True).split()
    assert [name for name in loaded if "packages" in name] == []


def test_a_lock_that_could_not_be_written_again_is_damaged(project, company):
    project.write({"playbind.lock": project.read("playbind.lock").replace("tasks/deploy", "\\ud800")})
    assert codes(project.errors()) == ["bad-lock"]
