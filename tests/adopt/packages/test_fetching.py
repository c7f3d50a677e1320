"""Remotes, refs and credentials, against a real git server on loopback."""

import json
import os
import socket

import pytest

from playbind.adopt.packages import commands
from playbind.base.files import Disk
from playbind.base.settings import public_url
from playbind.compile.workspace import Workspace
from support.packages import codes, committable, git_server, package, refusal
from support.project import Project, document

PASSWORD = "hunter"  # too plain for any search for secrets to hide it by luck
TESTING = "content/.packages/company/rules/testing.md"


@pytest.fixture
def url(kit):
    with git_server(kit.root.parent) as host:
        yield f"http://{host}/company"


@pytest.fixture
def guarded(kit):
    with git_server(kit.root.parent, f"team:{PASSWORD}") as host:
        yield host


def next_version(kit):
    return kit.content({"rules/testing.md": "TEST-V2\n"}).commit()


def standing(project):
    (one,) = json.loads(package(project, "outdated", "--json").stdout)["packages"]
    return one["status"], one["newer_tag"]


def test_a_branch_moves_only_with_an_update(project, kit, url):
    said = package(project, "add", "company", url).stdout
    assert "New: company:safety (system layer; always)" in said
    assert standing(project) == ("current", None)
    next_version(kit).content({"more.md": document(always=True)}).commit()
    assert standing(project) == ("outdated", None)
    before = committable(project)
    dry = package(project, "update", "--dry-run").stdout
    assert committable(project) == before
    assert "~ company:rules/testing" in dry
    assert [line.strip() for line in dry.splitlines() if "New:" in line] == ["New: company:more (always)"]
    assert "- changed `company:rules/testing`" in package(project, "update", "--format", "markdown").stdout
    assert project.read(TESTING) == "TEST-V2\n"


@pytest.mark.parametrize("ref", ["v1", "annotated", "old", "refs/heads/old", "commit", "short"])
def test_each_kind_of_ref(project, kit, url, ref):
    commit = kit.git("rev-parse", "HEAD").strip()
    kit.git("tag", "v1"), kit.git("tag", "--message", "One", "annotated"), kit.git("branch", "old")
    next_version(kit)
    package(project, "add", "company", url, "--ref", {"commit": commit, "short": commit[:8]}.get(ref, ref))
    assert "TEST-V1" in project.read(TESTING)
    assert commit in project.read("playbind.lock")
    assert standing(project) == ("current", None)


def test_a_commit_from_a_server_that_gives_only_tips(project, kit, url, git_config):
    git_config.write_text("[protocol]\nversion = 0\n")
    commit = kit.git("rev-parse", "HEAD").strip()
    next_version(kit)
    package(project, "add", "company", url, "--ref", commit)
    assert "TEST-V1" in project.read(TESTING)


def test_a_tag_that_has_moved_is_refused_and_a_newer_one_is_offered(project, kit, url):
    kit.git("tag", "v1.9")
    package(project, "add", "company", url, "--ref", "v1.9")
    next_version(kit).git("tag", "v1.10"), kit.git("tag", "v2.0-rc1")
    assert standing(project) == ("current", "v1.10")
    kit.git("tag", "--force", "v1.9")
    assert standing(project) == ("moved-tag", "v1.10")
    assert codes(refusal(project, "update")) == ["moved-tag"]
    package(project, "update", "--allow-moved-tag")
    assert project.read(TESTING) == "TEST-V2\n"
    package(project, "update", "company", "--ref", "v1.10")
    assert 'ref = "v1.10"' in project.read("playbind.toml")
    project.build()


def test_refs_and_folders_that_are_not_there(project, kit, url):
    def advice(*options):
        (error,) = refusal(project, "add", "company", url, *options)
        return error["help"]

    assert advice("--ref", "mian") == 'did you mean "main"?'
    assert "main" in advice("--ref", "a" * 40)
    assert advice("--path", "contnet").startswith('did you mean "content"?')
    kit.git("tag", "both"), next_version(kit).git("branch", "both")
    assert "refs/tags/both" in advice("--ref", "both")


def test_a_source_that_cannot_be_reached(project, kit, url):
    assert codes(refusal(project, "add", "company", f"{url}-gone")) == ["unreachable-package"]
    with socket.socket() as closed:  # bound, so that the port is ours, and not listening
        closed.bind(("127.0.0.1", 0))
        (error,) = refusal(project, "add", "company", f"http://127.0.0.1:{closed.getsockname()[1]}/company")
    assert "connect" in error["message"]


def test_one_source_that_has_gone_stops_an_update_but_not_outdated(project, kit, url):
    kit.git("clone", ".", "../second")
    package(project, "add", "company", url)
    package(project, "add", "second", "../second", "--take", "rules/*")
    (project.root.parent / "second").rename(project.root.parent / "moved")
    next_version(kit)
    assert codes(refusal(project, "update")) == ["unreachable-package"]
    result = project.run("package", "outdated")
    assert (result.exit_code, "company: the default branch has moved" in result.stdout) == (2, True)
    package(project, "update", "company")


def test_a_password_in_the_url_is_used_once_and_a_credential_helper_serves_updates(
    project, kit, guarded, git_config
):
    result = package(project, "add", "company", f"http://team:{PASSWORD}@{guarded}/company")
    project.build()
    assert PASSWORD not in result.output
    assert not [path for path, data in project.files("").items() if PASSWORD.encode() in data]
    next_version(kit)
    assert "credential helper" in refusal(project, "update")[0]["help"]
    git_config.with_suffix(".logins").write_bytes(f"http://team:{PASSWORD}@{guarded}\n".encode())
    git_config.write_bytes(b'[credential]\nhelper = store --file \\"$GIT_CONFIG_GLOBAL.logins\\"\n')
    package(project, "update")
    assert project.read(TESTING) == "TEST-V2\n"


@pytest.mark.parametrize("login", [f"team:{PASSWORD}", f"other:{PASSWORD}", PASSWORD, f"team:{PASSWORD}@1"])
def test_a_password_in_the_settings_reaches_no_message_and_no_other_file(project, kit, guarded, login):
    project.write({"playbind.toml": f'[packages.company]\ngit = "http://{login}@{guarded}/company"\n'})
    lines = (
        "build",
        "package update",
        "package outdated --json",
        "build",
        "why go company:safety",
        "graph --json",
    )
    results = [project.run(*line.split()) for line in lines]
    assert (results[1].exit_code == 0) == (login == f"team:{PASSWORD}")
    assert PASSWORD not in "".join(result.output for result in results)
    assert [path for path, data in project.files("").items() if PASSWORD.encode() in data] == [
        "playbind.toml"
    ]


@pytest.mark.parametrize(
    ("typed", "public"),
    [
        ("https://token@127.0.0.1/a.git", "https://127.0.0.1/a.git"),
        ("https://127.0.0.1/a.git?token=x", "https://127.0.0.1/a.git"),
        ("ssh://git:word@127.0.0.1:22/a@b.git", "ssh://git@127.0.0.1:22/a@b.git"),
        ("git@127.0.0.1:a.git", "git@127.0.0.1:a.git"),
        ("../c#/rules", "../c#/rules"),
    ],
)
def test_the_public_part_of_a_url(typed, public):
    assert public_url(typed) == public


@pytest.mark.parametrize(
    "table",
    [
        {"git": "--upload-pack=x"},
        {"git": "ext::x"},
        {"git": "ssh://-oProxyCommand=x/a"},
        {"git": "git@-oProxyCommand=x:a"},
        {"git": "../a\n--x"},
        {"git": "http://team:a/b@127.0.0.1/a"},
        {"git": "../a", "ref": "--upload-pack=x"},
        {"git": "../a", "ref": "+main:refs/heads/x"},
        {"git": "../a", "ref": "main~1"},
        {"git": "../a", "path": "../up"},
        {"git": "../a", "path": ".git"},
    ],
)
def test_what_could_be_read_as_an_option_is_refused_before_git_starts(project, monkeypatch, table):
    monkeypatch.setenv("PATH", "")  # starting git would be the error no-git
    options = [f"--{key}={value}" for key, value in table.items() if key != "git"]
    assert codes(refusal(project, "add", *options, "--", "kit", table["git"])) == ["bad-settings"]
    keys = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    assert codes(refusal(project.write({"playbind.toml": f"[packages.kit]\n{keys}"}), "update")) == [
        "bad-settings"
    ]


def test_without_git_only_the_fetching_commands_fail(project, company, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert codes(refusal(project, "update")) == ["no-git"]
    project.build()
    package(project, "remove", "company")


def test_progress_is_told(project, url):
    told = []
    commands.add(
        Workspace(Disk(project.root), progress=lambda *step: told.append(step)), "company", {"git": url}
    )
    assert told[0] == (f"Contacting {url}", 0, 0)
    assert any(label == "Fetching company" and done == total > 0 for label, done, total in told)


def test_inside_a_git_hook_the_projects_repository_is_left_alone(project, kit, monkeypatch):
    before = project.commit().files(".git")
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(project.root))
    package(project, "add", "company", kit.root)
    assert project.files(".git") == before


def test_a_repository_with_sha256_names(project):
    kit = Project(project.root.parent / "kit").content({"a.md": document(always=True)})
    kit.git("init", "--object-format=sha256")
    package(project, "add", "kit", kit.commit().root)
    project.build()


@pytest.mark.skipif(os.name == "nt", reason="the hooks are shell scripts")
def test_no_hook_filter_or_submodule_is_run(project, kit, url, git_config, tmp_path):
    marker = tmp_path / "ran"
    kit.write(
        {
            "content/.gitattributes": "* filter=mark\n",
            ".gitmodules": '[submodule "s"]\npath = content/s\nurl = ../s\n',
        }
    )
    kit.commit().git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},content/s")
    kit.git("commit", "--message", "Add a submodule")
    for name in ("post-checkout", "reference-transaction"):
        Project(tmp_path).write({f"hooks/{name}": f"#!/bin/sh\ntouch {marker}\n"})
        (tmp_path / "hooks" / name).chmod(0o755)
    git_config.write_text(f'[core]\nhooksPath = {tmp_path}/hooks\n[filter "mark"]\nsmudge = touch {marker}\n')
    assert "is a submodule" in package(project, "add", "company", url).stderr
    assert not marker.exists()
    assert not [path for path in committable(project) if "/.git" in path]


def test_a_commit_outside_the_packages_folder_is_no_news(project, kit):
    package(project, "add", "company", kit.root, "--path", "content")
    kit.write({"src/main.py": "pass\n"}).commit()
    assert standing(project) == ("current", None)
    next_version(kit)
    before = committable(project)
    assert standing(project) == ("outdated", None)
    assert committable(project) == before


@pytest.mark.parametrize(
    "text", ["[packages.a]\ngit = http://127.0.0.1/a?key={}\n", 'package = "http://{}@127.0.0.1/a"\n']
)
def test_a_slip_in_the_settings_does_not_quote_a_url(project, text):
    result = project.write({"playbind.toml": text.format(PASSWORD)}).run("build")
    assert "playbind.toml:" in result.stderr
    assert PASSWORD not in result.output
