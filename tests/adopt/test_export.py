import json

import pytest
import skills_ref
import yaml

import playbind
from support.project import activity, document

DESCRIPTION = 'Fix: issue #12 --- "fast", in C:\\temp'
SKILLS = {
    "agents": ("AGENTS.md", ".agents/skills"),
    "codex": ("AGENTS.md", ".agents/skills"),
    "gemini": ("GEMINI.md", ".agents/skills"),
    "claude": ("CLAUDE.md", ".claude/skills"),
    "copilot": (".github/copilot-instructions.md", ".github/skills"),
    "cursor": (".cursor/rules/playbind.mdc", ".cursor/skills"),
}


@pytest.fixture
def project(project):
    return project.content(
        {
            "go.md": activity("rules/tests", body="GO<!-- note -->\n", description=DESCRIPTION, owner="me"),
            "404.md": activity(body="OTHER\n"),
            "rules/safety.md": document(body="SAFETY\n", always=True, layer="system"),
            "rules/tests.md": "TESTS, as in [the guide](../../docs/guide.md)\n",
            "rules/web.md": document(
                "rules/html", body="WEB\n", always=True, applies_to=["*.{ts,tsx}", "web/**"]
            ),
            "rules/html.md": "HTML\n",
        }
    )


def export(project, *arguments):
    result = project.run("export", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def words(text):
    return [word for word in ("SAFETY", "HTML", "WEB", "TESTS", "GO", "OTHER") if word in text]


@pytest.mark.parametrize("tool", SKILLS)
def test_every_instruction_reaches_the_tool_exactly_once(project, tool):
    export(project, tool)
    entry_file, folder = SKILLS[tool]
    entry, skill = project.read(entry_file), project.read(f"{folder}/go/SKILL.md")
    rules = "".join(data.decode() for path, data in project.files(".").items() if "/playbind-" in path)
    assert words(entry)[0] == "SAFETY"
    assert f"{folder}/NAME/SKILL.md" in entry
    assert "system > repo" in entry
    assert words(entry) + words(rules) == ["SAFETY", "HTML", "WEB"]
    assert words(skill) == ["TESTS", "GO"]
    assert bool(rules) == (tool in ("claude", "copilot", "cursor"))
    assert "[the guide](docs/guide.md)" in skill
    assert "note" not in skill
    for name in ("go", "404"):
        assert skills_ref.validate(project.root / folder / name) == []
    assert skills_ref.read_properties(project.root / folder / "go").description == DESCRIPTION
    assert export(project, tool)["written"] == []


def test_each_tool_gets_its_own_spelling_of_the_globs(project):
    export(project, "copilot", "cursor")
    copilot = project.read(".github/instructions/playbind-web.instructions.md").split("---")[1]
    export(project, "claude")
    claude = project.read(".claude/rules/playbind-web.md").split("---")[1]
    assert yaml.safe_load(claude) == {"paths": ["**/*.{ts,tsx}", "web/**"]}
    assert yaml.safe_load(copilot) == {"applyTo": "**/*.{ts,tsx},web/**"}
    assert "\nglobs: **/*.ts,**/*.tsx,web/**\n" in project.read(".cursor/rules/playbind-web.mdc")


def test_rules_whose_names_would_clash_both_arrive(project):
    project.content(
        {name: document(body=name, always=True, applies_to="*.py") for name in ("a/b.md", "a-b.md")}
    )
    export(project, "claude")
    assert len(project.files(".claude/rules")) == 3


def test_builds_keep_listed_tools_up_to_date_and_check_finds_drift(project):
    project.write({"playbind.toml": 'exports = ["claude", "cursor"]\n', "CLAUDE.md": "Mine.\r\n"}).build()
    project.write({"CLAUDE.md": project.read("CLAUDE.md") + "More of mine.\r\n"})
    assert project.run("connect", "claude", "cursor", "--no-check").exit_code == 0
    assert playbind.check(project.root).ok

    project.write({"CLAUDE.md": project.read("CLAUDE.md").replace("SAFETY", "EDITED")})
    project.write({".cursor/skills/go/SKILL.md": None})
    drift = {one.path: one.code for one in playbind.check(project.root).diagnostics}
    assert drift == {"CLAUDE.md": "stale-output", ".cursor/skills/go/SKILL.md": "missing-output"}

    project.build()
    text = project.read("CLAUDE.md")
    assert text.startswith("Mine.\r\n")
    assert text.endswith("More of mine.\r\n")
    assert "SAFETY" in text
    assert playbind.check(project.root).ok


def test_only_what_playbind_wrote_is_removed(project):
    export(project, "claude")
    theirs = {
        ".claude/skills/copy/SKILL.md": project.read(".claude/skills/404/SKILL.md"),
        ".claude/rules/playbind-notes.md": "Mine.\n",
    }
    project.write(theirs).content({"404.md": None, "rules/web.md": None})
    assert export(project, "claude")["removed"] == [
        "dist/activities/404.json",
        ".claude/rules/playbind-web.md",
        ".claude/skills/404/SKILL.md",
    ]
    assert not (project.root / ".claude/skills/404").exists()
    assert all(project.read(path) == text for path, text in theirs.items())


def test_a_file_of_the_users_is_never_overwritten(project):
    before = project.write({".claude/skills/go/SKILL.md": "Mine.\n"}).files(".claude")
    result = project.run("export", "claude")
    assert result.exit_code == 1
    assert "export-blocked" in result.stderr
    assert project.files(".claude") == before


@pytest.mark.parametrize("link", [None, ("CLAUDE.md", "AGENTS.md"), (".claude/skills", "../.agents/skills")])
def test_tools_that_share_a_file_or_folder_do_not_undo_each_other(project, link):
    if link:
        (project.root / ".claude").mkdir()
        (project.root / link[0]).symlink_to(link[1])
    for tool in SKILLS:
        export(project, tool)
    for tool in SKILLS:
        report = export(project, tool)
        assert report["written"] == report["removed"] == []
    assert "WEB" in project.read("AGENTS.md")
    assert not link or (project.root / link[0]).is_symlink()


def test_limits_are_reported_and_nothing_is_cut(project):
    long = "word " * 300
    project.content({"rules/safety.md": document(body="Rule.\n\n" * 6000 + "END\n", always=True)})
    project.content({"go.md": activity(description=long)})
    found = export(project, "codex")["diagnostics"]
    assert [(one["code"], one["path"]) for one in found] == [
        ("too-large-for-tool", "AGENTS.md"),
        ("too-large-for-tool", "content/go.md"),
    ]
    assert "32,768" in found[0]["message"]
    assert "END" in project.read("AGENTS.md")
    assert long.strip() in project.read(".agents/skills/go/SKILL.md")


def test_a_dry_run_writes_nothing(project):
    before = project.files(".")
    assert "AGENTS.md" in export(project, "agents", "--dry-run")["written"]
    assert project.files(".") == before


def test_a_folder_that_leads_out_of_the_project_is_refused(project):
    outside = project.root.parent / "outside"
    outside.mkdir()
    (project.root / ".claude").symlink_to(outside)
    assert project.run("export", "claude").exit_code == 2
    assert list(outside.iterdir()) == []


def test_wrong_usage(project):
    assert "no agent tool was named" in project.run("export").stderr
    result = project.write({"playbind.toml": '\nexports = ["cluade"]\n'}).run("build")
    assert result.exit_code == 2
    assert 'did you mean "claude"' in result.stderr
    assert "playbind.toml:2" in result.stderr


def test_an_export_leaves_no_listed_tool_stale(project):
    project.write({"playbind.toml": 'exports = ["cursor"]\n'}).build()
    project.content({"404.md": activity(body="EDITED\n")})
    export(project, "claude")
    assert playbind.check(project.root).ok


def test_a_skill_that_only_people_could_start_gives_a_model_no_approvals(project):
    keys = {"allowed-tools": "Bash"}
    only_people = keys | {"disable-model-invocation": True}
    export(project.content({"test.md": activity(**keys), "deploy.md": activity(**only_people)}), "codex")
    assert "allowed-tools" in project.read(".agents/skills/test/SKILL.md")
    assert "allowed-tools" not in project.read(".agents/skills/deploy/SKILL.md")


def test_a_checkout_with_crlf_is_up_to_date(project):
    export(project, "cursor")
    project.write({path: data.replace(b"\n", b"\r\n") for path, data in project.files(".cursor").items()})
    assert export(project, "cursor")["written"] == []


def drift(project, **options):
    return {one.path: one.code for one in playbind.check(project.root, **options).diagnostics}


def test_check_sees_drift_without_the_setting(project):
    export(project, "claude")
    assert drift(project) == {}
    project.write({"CLAUDE.md": project.read("CLAUDE.md").replace("SAFETY", "EDITED")})
    project.content({"404.md": None, "go.md": activity(body="NEW\n")}).build()
    assert drift(project) == {
        "CLAUDE.md": "stale-output",
        ".claude/skills/go/SKILL.md": "stale-output",
        ".claude/skills/404/SKILL.md": "left-over-output",
    }
    export(project)
    assert drift(project) == {}


def test_an_export_that_git_ignores_is_reported_once_and_fails_no_build(project):
    project.write({".gitignore": ".claude/skills/\n", "playbind.toml": 'exports = ["claude"]\n'}).commit()
    (found,) = export(project)["diagnostics"]
    assert found["code"] == "export-ignored"
    assert ".claude/skills/404/SKILL.md and 1 more" in found["message"]
    assert playbind.build(project.root, strict=True).ok


@pytest.mark.parametrize("ignored", [".claude/skills/", ".claude/\nCLAUDE.md"])
def test_check_passes_in_a_checkout_without_the_files_that_git_ignores(project, ignored):
    project.write({".gitignore": ignored, "playbind.toml": 'scoped_rules = "on-demand"\n'})
    export(project, "claude", "codex")
    project.commit().git("clean", "-dfX")
    assert drift(project, strict=True) == {}


@pytest.mark.parametrize("scoped_rules", ["all", "on-demand"])
@pytest.mark.parametrize(("tool", "name"), [("codex", "AGENTS.md"), ("gemini", "GEMINI.md")])
def test_a_path_rule_arrives_without_any_activity(project, scoped_rules, tool, name):
    project.write({"playbind.toml": f'scoped_rules = "{scoped_rules}"\n'})
    db = document(body="DB\n", always=True, applies_to="db/**")
    export(project.content({"go.md": None, "404.md": None, "rules/db.md": db}), tool)
    assert "WEB" in project.read(name)
    assert "DB" in project.read(f"db/{name}")


def test_an_exclusion_that_a_tool_cannot_follow_is_reported(project):
    project.content({"rules/web.md": document(always=True, applies_to=["web/**", "!web/gen/**"])})
    assert [one["code"] for one in export(project, "cursor")["diagnostics"]] == ["glob-widened"]
    assert "!web/gen/**" in project.read(".cursor/rules/playbind-web.mdc")
