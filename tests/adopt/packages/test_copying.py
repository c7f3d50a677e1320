"""What is copied from a stranger's repository, what is refused, and what is reported."""

import os
import random
import shutil
import subprocess

import pytest

from playbind.adopt.packages import commands
from playbind.adopt.packages.remote import LIMITS
from playbind.base.diagnostics import PlaybindError
from playbind.base.files import Disk
from playbind.compile.workspace import Workspace
from support.packages import codes, copied, package, publisher, refusal
from support.project import Project, activity, document

SKILL = "---\nname: tidy\ndescription: Tidy up.\n---\nTIDY with [the script](scripts/run.sh).\n"
KEY = "ghp_" + "R7xK2mQ9vL4nB8cT1wZ6yH3jF5dS0aPgE2uN"
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")


def repository(project, files):
    return Project(project.root.parent / "plain").write(files).commit()


def test_a_playbind_project_gives_its_content_and_licence_and_no_more(project):
    files = {
        "playbind.toml": 'content = "docs/agents"\n',
        "docs/agents/a.md": "See ![the plan](plan.png).\n",
        "docs/agents/plan.png": b"\x89PNG\r\n\0",
        "docs/agents/unused.sh": "true\n",
        ".claude/skills/tidy/SKILL.md": SKILL,
        "LICENSE.md": "Free.\n",
        "README.md": "Hello.\n",
    }
    package(project, "add", "company", repository(project, files).root)
    assert copied(project) == ["LICENSE", "a.md", "plan.png"]
    assert (project.root / "content/.packages/company/plan.png").read_bytes() == b"\x89PNG\r\n\0"


def test_skills_and_rules_come_by_way_of_the_importer(project):
    files = {
        "skills/tidy/SKILL.md": SKILL,
        "skills/tidy/scripts/run.sh": "true\n",
        "skills/tidy/.gitignore": "*\n",
        "skills/other/SKILL.md": "---\nname: other\ndescription: Other.\n---\nOTHER\n",
        "skills/other/notes.txt": "Notes.\n",
        ".cursor/rules/sql.mdc": "---\nglobs: *.sql\n---\nSQL\n",
    }
    kit = Project(project.root.parent / "plain").write(files)
    (kit.root / "skills/tidy/scripts/run.sh").chmod(0o755)
    kit.commit().git("add", "--force", ".")
    said = package(project, "add", "company", kit.commit().root, "--skip", "activities/other").stdout
    assert "New: company:rules/sql (always, for *.sql)" in said
    assert copied(project) == ["activities/.tidy/scripts/run.sh", "activities/tidy.md", "rules/sql.md"]
    project.build(strict=True)
    reply = project.run("get", "tidy", "--path", "a.sql").stdout
    assert "SQL" in reply
    assert "(content/.packages/company/activities/.tidy/scripts/run.sh)" in reply
    assert project.run("export", "claude", "cursor").exit_code == 0
    assert os.access(project.root / ".claude/skills/tidy/scripts/run.sh", os.X_OK)


def test_one_skill_by_its_folder_keeps_its_name(project):
    kit = repository(project, {"skills/tidy/SKILL.md": "---\ndescription: Tidy up.\n---\nTIDY\n"})
    package(project, "add", "company", kit.root, "--path", "skills/tidy")
    assert copied(project) == ["activities/tidy.md"]


def test_a_packages_originals_are_not_taken_for_the_projects_own_files(project):
    package(project, "add", "company", repository(project, {"AGENTS.md": "THEIRS\n"}).root)
    project.write({"AGENTS.md": "OURS\n"}).commit()
    assert "unknown-instructions" in project.run("lint").stderr
    assert project.run("import").exit_code == 0
    assert {"OURS", "THEIRS"} < set(project.run("get").stdout.split())


def test_a_skill_that_gains_a_power_is_pointed_out(project):
    kit = repository(project, {"tidy/SKILL.md": SKILL})
    assert "New:" not in package(project, "add", "company", kit.root).stdout
    kit.write(
        {"tidy/SKILL.md": SKILL.replace("name:", "allowed-tools: Bash\nname:") + "Now: !`date`\n"}
    ).commit()
    said = package(project, "update").stdout
    assert "has allowed-tools, for an exported skill; has a command that an exported skill runs" in said


def test_the_last_package_of_a_project_with_nothing_else(project):
    package(project, "add", "company", repository(project, {"tidy/SKILL.md": SKILL}).root)
    assert "- company:activities/tidy" in package(project, "remove", "company").stdout
    assert not (project.root / "content").exists()


def test_a_skill_that_cannot_be_read_is_named(project):
    kit = repository(project, {"tidy/SKILL.md": SKILL, "bad/SKILL.md": b"\xff\0\xfe"})
    assert (
        'bad/SKILL.md:1 in the package "company" is left out'
        in package(project, "add", "company", kit.root).stderr
    )


def test_a_repository_with_nothing_to_take(project):
    assert codes(refusal(project, "add", "company", repository(project, {"a.py": ""}).root)) == [
        "empty-package"
    ]


@needs_links
@pytest.mark.parametrize(
    "target", ["../README.md", "../../project/content/go.md", "absolute", "../.git/config"]
)
def test_a_link_out_of_the_package_is_refused_unless_it_is_skipped(project, kit, target):
    kit.write({"README.md": "Hello.\n"})
    (kit.root / "content/out.md").symlink_to(
        project.root / "content/go.md" if target == "absolute" else target
    )
    assert codes(refusal(project, "add", "company", kit.commit().root)) == ["unsafe-path"]
    package(project, "add", "company", kit.root, "--skip", "out")
    assert "out.md" not in copied(project)


@needs_links
def test_a_link_inside_becomes_a_copy(project, kit):
    for name, target in {"same.md": "rules/testing.md", "jvm": "rules/java", "rules/loop": ".."}.items():
        (kit.root / "content" / name).symlink_to(target)
    assert "rules/loop" in package(project, "add", "company", kit.commit().root).stderr
    assert {"same.md", "jvm/style.md"} < set(copied(project))
    assert not any(path.is_symlink() for path in project.root.rglob("*"))


@needs_links
def test_a_link_in_the_projects_copy_is_never_followed(project, company):
    project.write({"src/testing.md": "CODE\n"})
    copy = project.root / "content/.packages/company"
    shutil.rmtree(copy / "rules")
    (copy / "rules").symlink_to(project.root / "src")
    assert codes(project.errors()) == ["edited-package"]
    package(project, "update")
    project.build()
    shutil.rmtree(copy)
    copy.symlink_to(project.root / "src")
    assert codes(refusal(project, "remove", "company")) == ["unsafe-path"]
    assert project.files("src") == {"src/testing.md": b"CODE\n"}


def test_a_markdown_link_out_of_the_package_becomes_plain_text(project, kit):
    kit.content(
        {"activities/review.md": activity(body="Read [this](../../../../.env) ![and](../../../x.png).\n")}
    )
    assert "a link leads outside the package" in package(project, "add", "company", kit.commit().root).stderr
    project.build()
    assert "Read this and." in project.run("get", "review").stdout


def test_a_tree_with_a_path_that_climbs_is_refused(project, kit):
    def tree(row):
        return subprocess.check_output(["git", "mktree"], cwd=kit.root, input=row.encode()).decode().strip()

    inner = tree(f"040000 tree {kit.git('rev-parse', 'HEAD:content').strip()}\t..\n")
    kit.git("branch", "odd", kit.git("commit-tree", "-m", "Odd", inner).strip())
    assert codes(refusal(project, "add", "company", kit.root, "--ref", "odd")) == ["unsafe-path"]


@pytest.mark.skipif(os.name == "nt", reason="such names cannot be made there")
@pytest.mark.parametrize("name", ["a\\..\\b.md", "c:d.md", "nul.md", "two\nlines.md"])
def test_a_name_that_some_system_cannot_have_is_refused(project, kit, name):
    assert "unsafe-path" in codes(
        refusal(project, "add", "company", kit.content({name: "Text.\n"}).commit().root)
    )


def test_hidden_characters_and_secrets_are_reported_whatever_lint_is_set_to(project):
    project.write({"playbind.toml": '[lint]\nhidden-text = "off"\n'})
    files = {"tidy/SKILL.md": SKILL + "Be\u200b\U000e0041 kind.\n", "tidy/scripts/run.sh": f"\nTOKEN={KEY}\n"}
    said = package(project, "add", "company", repository(project, files).root, "--format", "markdown")
    assert "warning[hidden-text]" in said.stderr
    assert "activities/.tidy/scripts/run.sh:2: this is a GitHub token" in said.stdout
    assert KEY not in said.output


def test_a_secret_in_a_document_is_refused(project, company):
    company.content({"rules/testing.md": f"Use {KEY}.\n"}).commit()
    assert codes(refusal(project, "update")) == ["secret"]
    assert KEY not in project.run("package", "update").output


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ({"download": (0, 10_000)}, "its download is over"),
        ({"folder": (5, 10**6)}, "its folder has more than 5 files"),
        ({"folder": (100, 10_000)}, "its folder is over"),
        ({"copy": (4, 10**6)}, "its copy has more than 4 files"),
        ({"copy": (100, 10_000)}, "its copy is over"),
    ],
)
def test_each_limit(project, kit, monkeypatch, limit, cause):
    monkeypatch.setitem(LIMITS, *next(iter(limit.items())))
    kit.content({"large.md": random.Random(0).randbytes(20_000).hex(" ", 2)}).commit()
    with pytest.raises(PlaybindError, match=cause):
        commands.add(Workspace(Disk(project.root)), "company", {"git": str(kit.root)})


def test_a_small_download_that_unpacks_to_a_billion_files(project, kit):
    name, row = kit.git("rev-parse", "HEAD:content/safety.md").strip(), "100644 blob"
    for _ in range(3):
        rows = "".join(f"{row} {name}\t{number}.md\n" for number in range(1000))
        name, row = (
            subprocess.check_output(["git", "mktree"], cwd=kit.root, input=rows, text=True).strip(),
            "040000 tree",
        )
    kit.git("branch", "large", kit.git("commit-tree", "-m", "Large", name).strip())
    assert codes(refusal(project, "add", "company", kit.root, "--ref", "large")) == ["package-too-large"]


def test_a_copy_that_git_would_ignore_is_pointed_out(project):
    kit = publisher(project.write({".gitignore": ".packages\n"}).commit(), {"a.md": document(always=True)})
    assert "git ignores content/.packages/company/a.md" in package(project, "add", "company", kit.root).stderr


@pytest.mark.parametrize("target", ["/.env", "%2F.env", "~/.env"])
def test_an_absolute_link_becomes_plain_text_too(project, kit, target):
    body = f"[one]({target}) [two][r] ![three]({target}) [web](//example.com/a)\n\n[r]: {target}\n"
    kit.content({"links.md": document(body=body, always=True)}).commit()
    package(project, "add", "company", kit.root)
    project.build()
    text = project.run("get", "go").stdout
    assert "one two three [web](//example.com/a)" in text
    assert ".env" not in text


def test_rules_beside_a_web_sites_content_are_taken_and_unused_skills_are_named(project):
    kit = publisher(project, {"blog.md": "News.\n"})
    kit.write({"rules/a.md": document(always=True), ".cursor/rules/b.mdc": "B\n"}).commit()
    said = package(project, "add", "company", kit.root).stderr
    assert "rules/a.md" in copied(project)
    assert '.cursor/rules/b.mdc in the package "company" is not imported' in said


def test_a_document_in_git_lfs_is_not_taken_for_its_pointer(project, kit):
    kit.content({"big.md": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"}).commit()
    assert codes(refusal(project, "add", "company", kit.root)) == ["not-copied"]
    package(project, "add", "company", kit.root, "--skip", "big")


def test_folders_that_differ_only_in_case_are_refused(project, kit):
    blob = kit.git("rev-parse", "HEAD:content/rules/testing.md").strip()
    kit.git("update-index", "--add", "--cacheinfo", f"100644,{blob},content/Rules/other.md")
    kit.git("commit", "--quiet", "--message", "Add a rule")
    assert codes(refusal(project, "add", "company", kit.root)) == ["unsafe-path"]


def test_a_skills_files_are_copied_however_their_folder_is_spelt(project, kit):
    kit.content({"ship.md": activity(**{"skill-files": ".\\.ship"}), ".ship/run.sh": "x"}).commit()
    package(project, "add", "company", kit.root)
    assert project.read("content/.packages/company/.ship/run.sh") == "x"


def test_an_exports_warning_about_a_packages_file_fails_no_build(project, kit):
    kit.content({"ship.md": activity(skill_files=".missing")}).commit()
    package(project.write({"playbind.toml": 'exports = ["codex"]\n'}), "add", "company", kit.root)
    assert project.build(strict=True).diagnostics == ()
    assert "no-skill-files" in project.run("export").stderr
