"""Readers answer from the Markdown as it is now, whatever is wrong with it."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from playbind import current
from playbind.current import current_build, find_project
from support.hooks import Hooks
from support.project import Project, activity, document

BROKEN = "---\nrequires: [nothing\n---\nBROKEN\n"
CONFLICT = "<<<<<<< HEAD\nBROKEN\n=======\nBROKEN\n>>>>>>> topic\n"
SECTIONS = "# A\n\nFIRST-PART\n\n# B\n\nSECOND-PART\n"


def rule(text, *requires, **keys):
    return document(*requires, body=f"{text}\n", always=True, **keys)


def get(project, *arguments):
    result = project.run("get", *arguments)
    assert result.exit_code == 0, result.stderr
    return result


def codes(project):
    return [problem.code for problem in current_build(project.root).problems]


def settle(project):
    """Files that were written within one tick of the clock are never trusted."""
    time.sleep(0.06)
    return current_build(project.root)


@pytest.fixture
def shop(project):
    files = {"base.md": rule("BASE"), "style.md": rule("STYLE"), "go.md": activity("sql", "parts#b")}
    return project.content(files | {"sql.md": "SQL\n", "parts.md": SECTIONS})


def test_an_edit_needs_no_build_and_changes_nothing_that_git_sees(shop):
    shop.build()
    first = settle(shop.commit())
    shop.content({"base.md": rule("NEWER"), "style.md": None, "deep/added.md": rule("ADDED")})
    text = get(shop).stdout
    assert ("NEWER" in text, "ADDED" in text, "STYLE" in text) == (True, True, False)
    assert current_build(shop.root).id != first.id
    assert b"BASE" in first.read("always.json")
    assert {line[3:11] for line in shop.git("status", "--porcelain").splitlines()} == {"content/"}


def test_it_gives_the_very_bundles_of_a_build(shop):
    settle(shop)
    build = current_build(shop.content({"sql.md": "Other.\n"}).root)
    shop.build()
    assert shop.files() == {path: build.read(path.removeprefix("dist/")) for path in shop.files()}


@pytest.mark.parametrize("broken", [BROKEN, rule(CONFLICT), rule("BROKEN", "nothing"), b"\xff\x00\xfe"])
@pytest.mark.parametrize("kept_by", ["get", "dist", "git"])
def test_a_broken_document_gives_way_to_its_last_good_version(shop, kept_by, broken):
    {"get": lambda: get(shop), "dist": shop.build, "git": shop.commit}[kept_by]()
    shop.content({"base.md": broken})
    for text in ("NEWER", "NEWEST"):
        result = get(shop.content({"style.md": rule(text)}))
        assert ("BASE" in result.stdout, text in result.stdout) == (True, True)
        assert "BROKEN" not in result.stdout
        assert "content/base.md" in result.stderr
    assert "content/base.md" in current_build(shop.root).notice
    assert not get(shop.content({"base.md": rule("MENDED")})).stderr


@pytest.mark.parametrize("kept_by", ["dist", "git"])
def test_the_newest_good_version_is_used(shop, kept_by):
    settle(shop.commit())
    time.sleep(0.02)
    shop.content({"base.md": rule("LATER")})
    {"dist": shop.build, "git": shop.commit}[kept_by]()
    assert "LATER" in get(shop.content({"base.md": BROKEN})).stdout


def test_a_commit_of_other_files_does_not_bring_back_an_older_version(shop):
    get(shop.commit().content({"base.md": rule("UNCOMMITTED")}))
    shop.git("commit", "--allow-empty", "--message", "Other work")
    assert "UNCOMMITTED" in get(shop.content({"base.md": BROKEN})).stdout


def test_a_fresh_clone_with_a_broken_draft_has_all_the_rest(shop):
    result = get(shop.content({"draft.md": BROKEN, "go.md": activity("sql", "draft", "no")}).commit(), "go")
    assert ("BASE" in result.stdout, "SQL" in result.stdout, "BROKEN" in result.stdout) == (True, True, False)
    assert "content/draft.md" in result.stderr


@pytest.mark.parametrize("change", [{"sql.md": None}, {"parts.md": SECTIONS.replace("# B", "# C")}])
@pytest.mark.parametrize("kept_by", ["get", "git"])
def test_what_an_activity_still_requires_is_not_lost(shop, kept_by, change):
    {"get": lambda: get(shop), "git": shop.commit}[kept_by]()
    result = get(shop.content(change), "go")
    assert ("SQL" in result.stdout, "SECOND-PART" in result.stdout) == (True, True)
    assert "content/go.md" in result.stderr


def test_a_draft_does_not_take_an_activitys_name(shop):
    get(shop)
    assert "SQL" in get(shop.content({"a/go.md": activity(body="DRAFT\n")}), "go").stdout


def test_a_task_with_an_error_is_not_offered(shop):
    shop.content({"job.md": document("nothing", kind="task", description="Work.", writable=["a"])})
    listing = json.loads(shop.run("list", "--json").stdout)
    assert (len(listing["activities"]), listing["tasks"]) == (1, [])


def test_a_secret_is_not_sent(shop):
    token = "ghp_" + "k3Zq8Lw2Rb7Tn5Vx1Hc9Md4Fs6Gj0Pa8YeUu"
    result = get(shop.content({"leak.md": rule(token)}))
    assert token not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "mistake",
    [
        "colour = 1\n",
        "reply_limit = \n",
        "<<<<<<< HEAD\nreply_limit = 3000\n=======\nreply_limit = 4000\n>>>>>>> topic\n",
        'required_version = "99"\n',
        'front_matter_schema = "missing.json"\n',
        'front_matter_schema = "rules/base.md"\n',
        'scopes = ["nowhere"]\n',
    ],
)
@pytest.mark.parametrize("kept_by", ["get", "git", "nothing"])
def test_a_bad_setting_loses_no_rule(project, kept_by, mistake):
    project.write({"playbind.toml": 'content = "rules"\n', "rules/base.md": rule("BASE"), "web/a": ""})
    {"get": lambda: get(project), "git": project.commit, "nothing": lambda: None}[kept_by]()
    result = get(project.write({"playbind.toml": f'content = "rules"\n{mistake}'}))
    assert "BASE" in result.stdout
    assert "error[" in result.stderr
    assert find_project(project.root / "web") == project.root


@pytest.mark.parametrize("mistake", ['scopes = ["wb"]', 'content = "x"'])
def test_a_setting_that_names_the_wrong_folder_loses_no_rule(shop, mistake):
    shop.write({"playbind.toml": 'scopes = ["web"]\n', "web/.instructions/a.md": "WEB\n"}).build()
    get(shop)
    result = get(shop.write({"playbind.toml": mistake}))
    assert ("BASE" in result.stdout, "WEB" in result.stdout, "error[" in result.stderr) == (True, True, True)


def test_a_merge_conflict_in_dist_is_of_no_account(shop):
    shop.build()
    result = get(shop.write({"dist/always.json": CONFLICT, "dist/playbook.json": CONFLICT}))
    assert ("BASE" in result.stdout, result.stderr) == (True, "")


def test_where_there_are_only_bundles_it_reads_those_and_writes_nothing(shop):
    shop.build()
    for folder in ("content", ".playbind"):
        shutil.rmtree(shop.root / folder)
    assert "SQL" in get(shop, "go").stdout
    assert [path.name for path in shop.root.iterdir()] == ["dist"]


def test_a_web_sites_pages_are_no_playbook(project):
    project.content({"post.md": "---\ntitle: Hello\n---\nalways wear a hat\n", "draft.md": BROKEN})
    assert current_build(project.root) is None
    assert [path.name for path in project.root.iterdir()] == ["content"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_playbook_with_no_settings_and_no_build_is_known_by_its_keys(project, encoding, line_end):
    project.content({"base.md": rule("BASE").replace("\n", line_end).encode(encoding)})
    assert "BASE" in get(project).stdout


def test_it_works_where_nothing_can_be_written(shop, monkeypatch):
    shop.write({".playbind": "in the way"})
    assert "BASE" in get(shop).stdout
    assert "BASE" in get(shop.content({"base.md": BROKEN})).stdout
    settle(shop)
    monkeypatch.setattr(current, "_pack", None)  # a server does not build again for each call
    assert os.name == "nt" or current_build(shop.root)


def test_a_hook_in_a_read_only_checkout_keeps_its_state_with_the_user(shop, monkeypatch):
    shop.content({"push.md": document(body="NO-PUSH\n", enforce={"forbid_command": "git push"})})
    hooks = Hooks(shop.write({"playbind.toml": ""}).commit())
    access = os.access  # permissions do not hold for root, who runs the tests in many containers
    monkeypatch.setattr(
        os, "access", lambda path, *more, **keys: path != shop.root and access(path, *more, **keys)
    )
    assert "BASE" in hooks.start()
    assert "NO-PUSH" in hooks.text("PreToolUse", tool_name="Bash", tool_input={"command": "git push"})
    assert not shop.git("status", "--porcelain", "--ignored")


def test_so_does_one_whose_checkout_became_read_only_after_use(shop, monkeypatch):
    hooks = Hooks(shop.write({"playbind.toml": ""}).commit())
    hooks.start()
    before = {file: file.stat().st_mtime_ns for file in (shop.root / ".playbind").rglob("*")}
    access = os.access

    def read_only(path, mode, **keys):
        return not (mode == os.W_OK and str(path).startswith(str(shop.root))) and access(path, mode, **keys)

    monkeypatch.setattr(os, "access", read_only)
    assert "BASE" in hooks.start()
    assert {file: file.stat().st_mtime_ns for file in (shop.root / ".playbind").rglob("*")} == before


def test_where_a_mapped_file_cannot_be_replaced_none_is_mapped(shop, monkeypatch):
    settle(shop)
    monkeypatch.setattr("playbind.current._CAN_REPLACE_MAPPED_FILES", False)
    monkeypatch.setattr("mmap.mmap", None)
    assert b"BASE" in current_build(shop.root).read("always.json")


def test_a_private_build_that_came_with_a_checkout_is_never_read(shop, tmp_path):
    settle(shop)
    copy = Project(shutil.copytree(shop.root, tmp_path / "copy").resolve())
    assert "BASE" not in get(copy.content({"base.md": BROKEN})).stdout


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data.replace(b"BASE", b"FAKE")])
def test_a_damaged_private_build_is_made_again(shop, damage):
    settle(shop)
    for file in (shop.root / ".playbind/current").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert "BASE" in get(shop).stdout


@pytest.mark.skipif(
    os.name == "nt", reason="Python has no change time there, so every call looks at the text"
)
def test_with_nothing_changed_it_loads_no_compiler_and_starts_no_process(shop):
    settle(shop.commit())
    script = (
        "import sys, pathlib, playbind.current as c; c.current_build(pathlib.Path(sys.argv[1])); "
        "print(*sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, shop.root], capture_output=True, text=True, check=True
    )
    assert not {"playbind.compile", "subprocess", "tomllib", "click"} & set(done.stdout.split())


def test_readers_that_build_at_once_all_get_everything(shop):
    readers = [subprocess.Popen(shop.command("get", "go"), stdout=subprocess.PIPE) for _ in range(3)]
    assert {reader.communicate()[0].decode().replace("\r", "") for reader in readers} == {
        get(shop, "go").stdout
    }
    assert not codes(shop)
