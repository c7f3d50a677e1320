"""Every way in which a scope check could miss a change, or blame the task for one that is not its own."""

import os
from dataclasses import replace

import pytest

from playbind.base.fingerprint import stamp
from playbind.run.tasks.journal import open_journal
from support.mcp_client import eventually
from support.project import Project
from support.tasks import FILES, breaches, committed_task, python, start, task_json, write_task

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes, links or any character in a name")


@pytest.fixture
def repo(project):
    return committed_task(project)


def test_read_only_wins_and_globs_are_anchored(project):
    start(committed_task(project, writable=["src/**", "*.txt", "!src/gen/**"]))
    project.write(dict.fromkeys(["src/app.py", "src/spec.md", "src/gen/a", "other.txt", "docs/a.txt"], "new"))
    changes = task_json(project, "verify")["verification"]["changes"]
    assert {change["path"]: change["breach"] for change in changes} == {
        "docs/a.txt": "not writable",
        "other.txt": None,
        "src/app.py": None,
        "src/gen/a": "not writable",
        "src/spec.md": "read-only",
    }


def test_without_writable_nothing_may_change(project):
    start(committed_task(project, writable=[])).write({"src/app.py": "new"})
    assert breaches(project) == {"src/app.py": "modified"}


def test_what_was_dirty_at_the_start_counts_only_if_it_changes(repo):
    repo.write({"staged.txt": "1"}).git("add", "staged.txt")
    start(repo.write({"other.txt": "dirty", "notes.txt": "mine", "src/spec.md": None}))
    assert breaches(repo) == {}
    repo.git("add", "--intent-to-add", "notes.txt")
    assert breaches(repo) == {}
    assert breaches(repo.commit()) == {}
    repo.write({"other.txt": FILES["other.txt"], "notes.txt": None, "src/spec.md": FILES["src/spec.md"]})
    assert breaches(repo) == {"other.txt": "modified", "notes.txt": "deleted", "src/spec.md": "added"}


def test_committing_a_dirty_file_is_no_change_though_git_converts_it(repo):
    repo.git("config", "core.autocrlf", "true")
    assert breaches(start(repo.write({"other.txt": "one\r\ntwo\r\n"})).commit()) == {}


@pytest.mark.parametrize(("autocrlf", "before"), [("true", "one\ntwo\n"), ("input", "one\r\ntwo\r\n")])
def test_a_file_that_git_restores_with_other_line_ends_is_put_back(repo, autocrlf, before):
    repo.git("config", "core.autocrlf", autocrlf)
    start(repo.write({"other.txt": before}).commit()).write({"other.txt": "new"}).git("restore", "other.txt")
    assert repo.read("other.txt") != before
    assert breaches(repo) == {}


def test_other_line_ends_count_where_git_would_keep_them(repo):
    repo.git("config", "core.autocrlf", "false")
    assert breaches(start(repo).write({"other.txt": "other\r\n"})) == {"other.txt": "modified"}


def test_a_commit_counts_until_it_is_reverted(repo):
    start(repo).write({"other.txt": "new"}).commit()
    assert breaches(repo) == {"other.txt": "modified"}
    repo.git("checkout", "HEAD~", "--", "other.txt")
    assert breaches(repo) == {"other.txt": "committed"}
    assert breaches(repo.commit()) == {}


def test_staged_with_the_work_tree_put_back(repo):
    start(repo).write({"other.txt": "new", "new.txt": "new"}).git("add", "--all")
    repo.write({"other.txt": FILES["other.txt"], "new.txt": None}).git("rm", "--cached", "src/spec.md")
    assert breaches(repo) == {"other.txt": "staged", "new.txt": "staged", "src/spec.md": "staged"}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("src/app.py", "app.py", {"app.py": "added"}),
        ("other.txt", "src/other.txt", {"other.txt": "deleted"}),
        ("src/spec.md", "src/moved.md", {"src/spec.md": "deleted"}),
        ("src/app.py", "src/main.py", {}),
    ],
)
def test_both_ends_of_a_rename_count(repo, old, new, expected):
    start(repo).git("mv", old, new)
    assert breaches(repo) == expected
    assert breaches(repo.commit()) == expected


def test_a_file_that_becomes_a_folder(repo):
    start(repo).write({"other.txt": None, "other.txt/inner": "x"})
    assert breaches(repo) == {"other.txt": "deleted", "other.txt/inner": "added"}


def test_a_mode_that_is_changed_only_in_the_index(repo):
    start(repo).git("update-index", "--chmod=+x", "other.txt")
    assert breaches(repo) == {"other.txt": "staged"}


@posix_only
def test_modes_links_and_pipes(repo):
    repo.git("config", "core.fileMode", "false")
    (repo.root / "link").symlink_to("other.txt")
    start(repo.commit())
    (repo.root / "other.txt").chmod(0o755)
    repo.write({"link": None, "src/spec.md": None})
    (repo.root / "link").symlink_to("./other.txt")
    os.mkfifo(repo.root / "src/spec.md")
    assert breaches(repo) == dict.fromkeys(["other.txt", "link", "src/spec.md"], "modified")


@posix_only
def test_a_folder_that_becomes_a_link(repo):
    start(repo).git("mv", "src", "moved")
    (repo.root / "src").symlink_to("moved")
    assert breaches(repo.commit())["src/spec.md"] == "deleted"


def test_read_only_dot_files_leave_out_the_state(project):
    start(committed_task(project, read_only=[".*"], checks=["echo"]))
    assert breaches(project) == breaches(project) == {}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_flag_in_the_index_hides_nothing(repo, flag):
    start(repo).git("update-index", flag, "other.txt")
    repo.write({"other.txt": "new"})
    assert repo.git("status", "--porcelain") == ""
    assert breaches(repo) == {"other.txt": "modified"}


def test_a_deletion_outside_a_sparse_checkout(repo):
    repo.git("update-index", "--skip-worktree", "other.txt")
    assert breaches(start(repo.write({"other.txt": None}))) == {}
    repo.git("update-index", "--force-remove", "other.txt")
    assert breaches(repo) == {"other.txt": "staged"}


@posix_only
def test_an_edit_that_keeps_the_size_and_the_time(repo):
    eventually(lambda: stamp(repo.root / "other.txt"), 60)
    before = (repo.root / "other.txt").stat()
    start(repo).write({"other.txt": FILES["other.txt"].upper(), "src/spec.md": FILES["src/spec.md"]})
    os.utime(repo.root / "other.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert breaches(repo) == {"other.txt": "modified"}


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude", "lib/.gitignore"])
def test_a_new_ignore_rule_hides_nothing(project, rules):
    start(committed_task(project, writable=["**/.gitignore"])).write({rules: "*\n", "lib/new.py": "x"})
    assert project.git("status", "--porcelain") == ""
    assert breaches(project) == {"lib/new.py": "added"}


def test_what_was_ignored_at_the_start_stays_ignored(project):
    project.write({".gitignore": "*.log\n", "old.log": "1"})
    start(committed_task(project, writable=[".gitignore"]))
    assert breaches(project.write({".gitignore": "", "old.log": "2", "new.log": "3"})) == {}
    project.git("add", "new.log")
    assert breaches(project) == {"new.log": "added"}


def test_an_ignored_file_counts_if_it_is_read_only(project):
    watched = [".env", "data/raw/a.csv", "lib/a.o", "lib/out/b", "keys/deep/k", "data/deep/a.lock"]
    others = ["data/cache", "node_modules/a.lock", "lib/out/env/pyvenv.cfg", "lib/__pycache__/a", "lib/b.tmp"]
    rules = ".env\ndata/\n*.o\n*.tmp\nout/\nkeys/\nnode_modules/\n__pycache__/\n"
    project.write({".gitignore": rules, "lib/a.c": ""} | dict.fromkeys(watched + others, "1"))
    read_only = [".env", "data/raw/**", "lib/**", "keys", "**/*.lock", "!**/*.tmp"]
    start(committed_task(project, read_only=read_only)).git("add", "--force", ".env")
    assert breaches(project) == {".env": "staged"}
    project.write(dict.fromkeys(watched + others, "2"))
    assert breaches(project) == dict.fromkeys(watched, "modified")
    found = breaches(project.write({"lib/a.o": None, "lib/new.o": ""}))
    assert (found["lib/a.o"], found["lib/new.o"]) == ("deleted", "added")


def test_a_run_that_the_first_release_started_is_not_blamed_for_files_that_it_never_saw(project):
    start(committed_task(project.write({".gitignore": "*.o\n", "lib/a.c": ""}), read_only=["lib/**"]))
    with open_journal(project.root, "fix") as journal:
        journal.keep_snapshot(replace(journal.baseline().snapshot, version=1))
    assert breaches(project.write({"lib/there-all-along.o": ""})) == {}


def test_a_check_may_add_an_ignored_file_to_a_read_only_folder_but_not_change_one(project):
    project.write({".gitignore": "*.o\n", "lib/a.c": "", "lib/old.o": ""})
    start(committed_task(project, read_only=["lib"], checks=["echo x>> lib/old.o", "echo x>> lib/new.o"]))
    assert breaches(project) == breaches(project) == {"lib/old.o": "modified"}


@posix_only
@pytest.mark.parametrize("ignored", ["", "conf\nreal/\n"])
@pytest.mark.parametrize(
    ("target", "glob", "written"),
    [
        ("real/a.toml", "conf", "conf"),
        ("chain", "conf", "conf"),
        ("real", "conf", "conf/a.toml"),
        ("real", "conf/*.toml", "conf/new.toml"),
        ("real/missing", "conf", "conf"),
        ("../outside/a.toml", "conf", "conf"),
        ("../outside", "conf/a.toml", "conf/a.toml"),
    ],
)
def test_a_write_through_a_read_only_link(project, ignored, target, glob, written):
    project.write({".gitignore": ignored, "real/a.toml": "1", "../outside/a.toml": "1"})
    for link, to in {"conf": target, "chain": "real/a.toml", "real/circle": ".", "loop": "loop"}.items():
        (project.root / link).symlink_to(to)
    assert breaches(start(committed_task(project, writable=["**"], read_only=[glob, "loop"]))) == {}
    assert list(breaches(project.write({written: "2"}))) == [written]


def test_the_caches_of_tools_do_not_count(repo):
    cache = {"CACHEDIR.TAG": "", ".gitignore": "*\n", "v/x": ""}
    start(repo).write({f".pytest_cache/{name}": text for name, text in cache.items()})
    assert breaches(repo.write({"lib/__pycache__/a.pyc": ""})) == {}
    repo.write({f"content/{name}": text for name, text in cache.items()})
    assert breaches(repo) == {f"content/{name}": "added" for name in cache}


def test_a_repository_with_no_commit(project):
    write_task(project).write(FILES).git("init", "--quiet")
    assert breaches(start(project).write({"src/app.py": "new"})) == {}
    assert breaches(project.commit()) == {}
    assert breaches(project.write({"other.txt": "new"})) == {"other.txt": "modified"}


def test_a_project_in_a_subfolder(project):
    inner = write_task(Project(project.root / "packages/é p"), writable=["**"]).write(FILES)
    project.write({"src/app.py": "outer"}).commit()
    start(inner).write({"src/app.py": "new", "src/spec.md": "new"})
    project.write({"src/app.py": "new", "packages/é p2/a": ""})
    assert breaches(inner) == {
        "src/spec.md": "modified",
        "../../src/app.py": "modified",
        "../é p2/a": "added",
    }


def test_a_project_that_its_repository_ignores_is_refused(project):
    project.write({".gitignore": "scratch/\n", "scratch/p/keep": ""}).commit()
    result = write_task(Project(project.root / "scratch/p")).run("task", "start", "fix")
    assert result.exit_code == 2
    assert "ignores it" in result.stderr


def test_a_linked_work_tree(repo):
    repo.write({".git/info/exclude": "*.tmp\n"}).git("worktree", "add", "--quiet", "../linked")
    linked = start(Project(repo.root.parent / "linked"))
    repo.write({"src/spec.md": "new"}).commit()
    assert breaches(linked.write({"other.txt": "new", "a.tmp": ""})) == {"other.txt": "modified"}


@pytest.mark.parametrize(
    "name",
    [
        "a b",
        "звіт.md",
        "-x",
        "[id]",
        *(pytest.param(name, marks=posix_only) for name in ("a\nb", 'q"\t\\', ":*")),
    ],
)
def test_odd_names(repo, name):
    start(repo.write({f"old/{name}": "1"})).write({f"src/{name}": "1", name: "1"})
    assert breaches(repo.commit()) == {name: "added"}


@posix_only
def test_a_newline_does_not_make_a_name_writable(project):
    start(committed_task(project, writable=["other.txt"])).write({"other.txt\n": ""})
    assert breaches(project) == {"other.txt\n": "added"}


def test_a_name_that_is_not_utf8(repo):
    start(repo)
    try:
        repo.write({os.fsdecode(b"caf\xe9"): "", os.fsdecode(b"src/caf\xe9"): ""})
    except (OSError, UnicodeError):
        pytest.skip("this file system refuses such names")
    assert breaches(repo) == {"caf\\udce9": "added"}
    assert breaches(start(repo, "--again").commit()) == {}


def test_a_decomposed_name_matches_its_glob(project):
    start(committed_task(project, read_only=["src/caf\u00e9"])).write({"src/cafe\u0301": ""})
    assert breaches(project) == {"src/caf\u00e9": "added"}


@pytest.fixture
def library(repo):
    """A submodule in lib/, of which the task may change lib/open/."""
    origin = Project(repo.root.parent / "origin").write({"a.c": "1", "open/b.c": "1", ".gitignore": "*.o"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(origin.commit().root), "lib")
    write_task(repo, writable=["lib/open/**"]).commit()
    return Project(repo.root / "lib")


def test_files_in_a_submodule(repo, library):
    library.write({"a.c": "dirty"})
    start(repo)
    library.write({"open/b.c": "2", "a.o": ""}).commit()
    assert breaches(repo.commit()) == {}
    library.write({"a.c": "2", "new.c": ""})
    assert breaches(repo) == {"lib/a.c": "modified", "lib/new.c": "added"}


def test_a_submodule_that_points_elsewhere(repo, library):
    start(repo)
    moved = library.commit().git("rev-parse", "HEAD").strip()
    assert breaches(repo) == {"lib": "modified"}
    library.git("checkout", "--quiet", "HEAD~")
    library.write({"open/b.c": "2"})
    repo.git("update-index", "--cacheinfo", f"160000,{moved},lib")
    assert breaches(repo) == {"lib": "staged"}


def test_a_submodule_that_is_not_checked_out(repo, library):
    repo.git("submodule", "deinit", "lib")
    assert breaches(start(repo)) == {}
    assert breaches(repo.write({"lib/new.c": ""})) == {"lib/new.c": "added"}


def test_checking_a_submodule_out_is_no_change(repo, library):
    repo.git("submodule", "deinit", "lib")
    start(repo).git("submodule", "update", "--init")
    assert breaches(repo) == {}
    library.write({"a.c": "2", "open/b.c": "2", ".gitignore": None})
    assert breaches(repo) == {"lib/a.c": "modified", "lib/.gitignore": "deleted"}


def test_a_new_repository_hides_nothing(repo):
    start(repo)
    Project(repo.root / "vendor").write({"a.c": ""}).commit()
    assert breaches(repo) == {"vendor": "added", "vendor/a.c": "added"}


def test_inside_a_git_hook(repo, library, monkeypatch):
    start(repo)
    library.write({"a.c": "2"})
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
    assert breaches(repo) == {"lib/a.c": "modified"}


def test_the_baseline_outlives_its_commit(repo):
    first = repo.git("rev-parse", "HEAD").strip()
    start(repo.write({"notes.txt": "mine"})).write({"other.txt": "new"})
    repo.git("commit", "--quiet", "--all", "--amend", "--message", "Amended")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    assert first not in repo.git("cat-file", "--batch-all-objects", "--batch-check")
    assert breaches(repo) == {"other.txt": "modified"}


def test_nothing_in_git_is_written(repo):
    repo.git("config", "core.splitIndex", "true")
    repo.write({"other.txt": "stashed"}).git("stash")
    repo.write({"other.txt": "dirty", "notes.txt": "mine"})
    before = repo.files(".git")
    start(repo)
    assert repo.files(".git") == before
    repo.git("add", "notes.txt")
    before = repo.files(".git")
    assert breaches(repo) == {}
    assert repo.files(".git") == before


def test_starting_runs_no_filter(repo):
    repo.git("config", "filter.spy.clean", "echo > ran")
    start(repo.write({".gitattributes": "* filter=spy\n", "other.txt": "OTHER\n"}))
    assert not (repo.root / "ran").exists()


def test_a_report_that_a_check_writes_is_not_held_against_the_task(project):
    start(committed_task(project, checks=[python("import os; open('report', 'wb').write(os.urandom(9))")]))
    assert breaches(project) == breaches(project) == {}
    assert task_json(project, "verify")["verification"]["by_products"] == ["report"]
    assert breaches(project.write({"report": "from a run of the same check"})) == {}
    assert breaches(project.write({"report": None})) == {}
    assert breaches(project.commit()) == {"report": "added"}


@pytest.mark.parametrize("content", ["b'same'", "os.urandom(9)"])
def test_a_report_from_the_agents_own_run_of_a_check_costs_no_retry(project, content):
    check = python(f"import os; open('.coverage', 'wb').write({content})")
    start(committed_task(project, checks=[check])).write({".coverage": "same"})
    assert breaches(project) == {}


def test_only_the_check_that_wrote_a_report_runs_twice_and_its_first_result_stands(project):
    report = python("import os; open('report', 'wb').write(os.urandom(9)); os.mkdir('src/once')")
    start(committed_task(project, checks=["echo x>> src/runs", report])).write({"report": ""})
    result = project.run("task", "verify", "fix")
    assert (result.exit_code, project.read("src/runs").count("x")) == (0, 1)
    assert 'It ran twice, to see if "report" is its own output' in result.stdout


def test_a_report_is_not_listed_as_a_breach_when_its_check_fails(project):
    start(committed_task(project, checks=["echo x>> report", "exit 1"])).write({"report": ""})
    assert task_json(project, "verify")["last_check"] == 'failed: "exit 1" (exit code 1)'


def test_a_check_that_rewrites_every_file_does_not_excuse_a_stray_one(project):
    check = python("import pathlib; [f.write_bytes(f.read_bytes()) for f in pathlib.Path().rglob('*.py')]")
    start(committed_task(project, checks=[check, "echo x> report"])).write({"stray.py": "", "report": ""})
    assert breaches(project) == {"stray.py": "added"}


@pytest.mark.parametrize("fails_at_first", [False, True])
def test_a_formatter_does_not_excuse_a_stray_file(project, fails_at_first):
    formatter = python("t = open('stray').read(); t.isupper() or open('stray', 'w').write(t.upper())")
    start(committed_task(project, checks=[formatter, python("open('src/app.py')")])).write({"stray": "a"})
    if fails_at_first:
        assert not task_json(project.write({"src/app.py": None}), "verify")["verification"]["passed"]
    assert breaches(project.write(FILES)) == {"stray": "added"}


@pytest.mark.parametrize(("path", "how"), [("other.txt", "modified"), ("src/spec.new", "added")])
def test_a_check_cannot_change_a_tracked_or_read_only_file(project, path, how):
    start(committed_task(project, read_only=["src/spec.*"], checks=[f"echo new> {path}"]))
    assert f'"{path}": {how} during the checks' in project.run("task", "verify", "fix").stdout
    assert breaches(project) == {path: how}


def test_a_check_cannot_tidy_a_breach_away(project):
    start(committed_task(project, checks=["git checkout other.txt"])).write({"other.txt": "new"})
    assert breaches(project) == {"other.txt": "modified"}


@posix_only
def test_a_repository_that_has_gone_uses_no_retry(repo):
    (start(repo).root / ".git").rename(repo.root.parent / "gone")
    result = repo.run("task", "verify", "fix")
    assert (result.exit_code, task_json(repo, "status")["retry_budget_left"]) == (2, 9)
