"""An original goes only if every tool that loaded it gets the same, and a killed move can be finished."""

import pytest

from playbind.adopt.importer.loads import Load, gains
from support.importing import kept, run_import, skill
from support.interrupt import copy_of, forks, interrupted, killed, state
from support.layouts import TOOLS, migrate, new_project

SHIP = ".agents/skills/ship"
MANUAL = "policy:\n  allow_implicit_invocation: false\n"


def test_no_tool_loses_anything_in_a_generated_layout(tmp_path):
    """tests/benchmarks/soak_move.py runs more seeds."""
    results = [migrate(new_project(tmp_path / str(seed)), seed) for seed in range(8)]
    assert [lost for lost, _, _ in results] == [[]] * len(results)
    assert all(sum(len(one[part]) for one in results) > 10 for part in (1, 2)), "some go, and some stay"


def test_the_judge_sees_a_loss_once_the_check_is_told_to_allow_it(tmp_path):
    without = [word for tool in (*TOOLS, "copilot") for word in ("--without", tool)]
    assert any(migrate(new_project(tmp_path / str(seed)), seed, *without)[0] for seed in range(10))


def moved(project, *steps):
    """The report of a move, after an import and these commands."""
    project.commit().run("import")
    for step in steps:
        assert project.run(*step.split()).exit_code == 0
    return run_import(project.commit(), "--move")


def link(project, path, target):
    (project.root / path).parent.mkdir(parents=True, exist_ok=True)
    (project.root / path).symlink_to(target)


def edit(project, path, old, new):
    assert old in project.read(path)
    project.write({path: project.read(path).replace(old, new)})


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (skill("go", model="haiku"), "claude would lose its key model"),
        (skill("go", "Fix $ARGUMENTS.\n"), "claude would no longer fill in $ARGUMENTS"),
        (skill("go", "Read @package.json first.\n"), "claude would lose package.json, which it imports"),
    ],
)
def test_a_command_stays_until_its_export_does_all_that_it_did(project, text, reason):
    run_import(project.write({".claude/commands/go.md": text, "package.json": '{"name": "app"}\n'}))
    edit(project, "content/activities/go.md", "[claude]", "[cursor]")
    assert kept(moved(project, "export claude")) == {".claude/commands/go.md": reason}
    edit(project, "content/activities/go.md", "[cursor]", "[claude]")
    assert moved(project, "export claude")["removed"] == [".claude/commands/go.md"]


def test_a_document_that_lost_a_line_since_the_import_keeps_its_original(project):
    run_import(project.write({"CLAUDE.md": "One.\n\nTwo.\n"}))
    path = "content/rules/project-claude.md"
    project.write({path: project.read(path).replace("Two.", "Too.")})
    assert kept(moved(project, "export claude")) == {"CLAUDE.md": "claude would lose text from line 3"}


def test_a_rule_that_was_narrowed_since_the_import_keeps_its_original(project):
    run_import(project.write({".claude/rules/a.md": "---\npaths: ['src/**/*.{c,h}']\n---\nRULE\n"}))
    project.write({"content/rules/a.md": project.read("content/rules/a.md").replace("{c,h}", "c")})
    assert list(kept(moved(project, "export claude")).values()) == [
        "claude would no longer get it wherever it applied"
    ]


@pytest.mark.parametrize("step", ["export claude", "connect claude --no-check"])
def test_neither_a_server_nor_what_git_ignores_takes_an_originals_place(project, step):
    project.write({".gitignore": ".claude/skills/", ".claude/commands/go.md": skill("go")})
    assert kept(moved(project, step)) == {".claude/commands/go.md": "claude would lose it"}


def test_a_linked_skill_is_exported_through_its_link(project):
    link(
        project.write({f"{SHIP}/SKILL.md": skill("ship", argument_hint="V")}),
        ".claude/skills/ship",
        f"../../{SHIP}",
    )
    assert kept(moved(project, "export codex")) == {}
    assert all(
        word in project.read(".claude/skills/ship/SKILL.md")
        for word in ("playbind:generated", "argument-hint")
    )


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_skill_goes_or_stays_with_a_file_that_it_imports(project, is_committed):
    files = {
        ".claude/skills/go/SKILL.md": skill("go", "Go.\n\n@more.md\n"),
        ".claude/skills/go/more.md": "MORE\n",
    }
    project.write(files).commit().write({} if is_committed else {".claude/skills/go/more.md": "EDITED\n"})
    project.write({"playbind.toml": 'exports = ["claude"]\n'})
    report = run_import(project, "--move")
    assert sorted(report["removed"] if is_committed else kept(report)) == sorted(files)


def test_a_manual_skill_stays_manual_in_another_tools_spelling(project):
    project.write({f"{SHIP}/SKILL.md": skill("ship"), f"{SHIP}/agents/openai.yaml": MANUAL})
    report = moved(project, "export claude codex")
    assert (kept(report), project.read(f"{SHIP}/agents/openai.yaml")) == ({}, MANUAL)
    assert "disable-model-invocation: true" in project.read(".claude/skills/ship/SKILL.md")
    assert report["tools"][0]["gains"] == [{"path": "ship", "what": "a skill that a person starts"}]


@pytest.mark.parametrize("value", ["on", "1", '"True"'])
def test_any_way_to_say_yes_keeps_a_skill_manual_for_the_other_tools(project, value):
    moved(
        project.write({".claude/commands/go.md": skill("go", disable_model_invocation=value)}), "export codex"
    )
    assert project.read(".agents/skills/go/agents/openai.yaml") == MANUAL


def test_copies_of_a_skill_in_each_tools_spelling_are_one_activity(project):
    own = skill("ship", disable_model_invocation="true", argument_hint="V")
    project.write({f"{SHIP}/SKILL.md": skill("ship"), f"{SHIP}/agents/openai.yaml": MANUAL})
    report = moved(project.write({".claude/skills/ship/SKILL.md": own}), "export claude codex")
    assert (kept(report), list(project.files("dist/activities"))) == ({}, ["dist/activities/ship.json"])
    assert 'argument-hint: "V"' in project.read(".claude/skills/ship/SKILL.md")


def test_copies_whose_keys_disagree_stay_apart(project):
    files = {
        f"{SHIP}/SKILL.md": skill("ship", model="a"),
        ".claude/skills/ship/SKILL.md": skill("ship", model="b"),
    }
    run_import(project.write(files))
    assert len(project.files("dist/activities")) == 2


def test_what_an_import_adds_to_skills_is_not_linted(project):
    for name in ("one", "two"):
        project.write(
            {f".claude/skills/{name}/SKILL.md": skill(name), f".claude/skills/{name}/a.sh": "true\n"}
        )
    run_import(project)
    assert project.run("lint", "--strict").exit_code == 0


@pytest.mark.parametrize(
    ("folder", "mark", "text"),
    [
        ("lib/data/.agents/skills", "lib/__init__.py", ""),
        (".agents/skills", "package.json", '{"files": ["./.agents/"]}'),
        ("a/.agents/skills", "a/Cargo.toml", '[package]\ninclude = ["/.agents/**"]\n'),
        ("skills", ".claude-plugin/plugin.json", "{}"),
    ],
)
def test_a_skill_that_a_package_ships_is_left_as_it_is(project, folder, mark, text):
    project.write({f"{folder}/use/SKILL.md": skill("use"), mark: text})
    link(project.write({"AGENTS.md": "Be brief.\n"}), ".claude/skills/use", f"../../{folder}/use")
    assert "ships this skill" in str(moved(project, "export claude codex")["diagnostics"])
    assert project.read(f"{folder}/use/SKILL.md") == skill("use")


def test_a_rule_for_all_work_moves_beside_a_shared_entry_file(project):
    link(project.write({"AGENTS.md": "SHARED\n", ".claude/rules/a.md": "OWN\n"}), "CLAUDE.md", "AGENTS.md")
    assert kept(moved(project, "export claude codex")) == {}


def test_a_skill_of_one_folder_does_not_become_everybodys(project):
    project.write({"web/.claude/skills/ship/SKILL.md": skill("ship")})
    project.write({".gitignore": "web/.instructions/\n"})
    assert list(kept(moved(project, "export claude")).values()) == ["claude would offer it outside web/"]


def test_a_tool_that_reads_agents_md_too_is_served_by_its_export(project):
    project.write({"AGENTS.md": "SHARED\n", ".cursor/commands/go.md": "OWN\n"})
    assert kept(moved(project, "export codex")) == {".cursor/commands/go.md": "cursor would lose it"}


def test_a_rule_that_a_tool_would_get_twice_is_reported():
    def rule(path, *globs):
        return Load(path, {path: "Be brief.\n"}, globs=globs)

    before, texts = [rule("web/AGENTS.md", "web/**")], {"web/AGENTS.md": "Be brief.\n"}
    assert list(gains(before, [*before, rule("a.md", "api/**")], texts)) == []
    assert [one.what for one in gains(before, [*before, rule("a.md", "*.ts", "web/*.py")], texts)] == [
        "a second copy of text"
    ]


def test_a_file_stays_if_the_tool_would_read_another_in_its_place(project):
    project.write({"web/AGENTS.override.md": "SPACES\n", "web/AGENTS.md": "TABS\n"})
    assert kept(moved(project, "export codex")) == {
        "web/AGENTS.md": "claude would lose it",
        "web/AGENTS.override.md": "codex would read web/AGENTS.md in its place",
    }


@pytest.mark.parametrize("spare", [300, 20, -200])
@pytest.mark.parametrize("ignored", ["", ".codex/"])
def test_a_move_never_pushes_text_past_a_tools_limit(project, spare, ignored):
    root = "Be brief.\n" * 10
    text = "".join(f"Rule {number:05}.\n" for number in range((32 * 1024 - spare - len(root)) // 12))
    report = moved(
        project.write({"AGENTS.md": root, "a/AGENTS.md": text, ".gitignore": ignored}), "export codex"
    )
    assert project.read(".codex/config.toml") == "project_doc_max_bytes = 65536\n"
    assert ("a/AGENTS.md" in kept(report)) == bool(ignored)
    assert ignored or not any(tool["loses"] for tool in report["tools"])


def test_a_dry_run_compares_each_tool_as_if_the_migration_were_finished(project):
    files = {"AGENTS.md": "Be brief.\n" * 50, ".claude/commands/go.md": skill("go"), "GEMINI.md": "Hi.\n"}
    before = project.write(files).files(".")
    text = project.run("import", "--dry-run").stdout
    assert "after `playbind connect claude codex gemini` and `playbind import --move`" in text
    assert "gains text: AGENTS.md" in text.partition("  gemini: ")[2]
    tools = {one["tool"]: one for one in run_import(project, "--dry-run")["tools"]}
    assert project.files(".") == before
    assert (
        tools["gemini"]["tokens_before"]["at_start"] < 5 < 100 < tools["gemini"]["tokens_after"]["at_start"]
    )
    real = {one["tool"]: one for one in moved(project, "export claude codex gemini")["tools"]}
    assert real == tools


@pytest.fixture
def ready(project):
    """One run will import, rewrite, replace and remove."""
    files = {"CLAUDE.md": "ROOT\n\n@docs/a.md\n", "docs/a.md": "PART\n", "web/CLAUDE.md": "WEB\n"}
    files |= {".gemini/skills/ship/SKILL.md": skill("ship"), ".gemini/skills/ship/run.sh": "true\n"}
    project.write(files | {"playbind.toml": 'exports = ["claude", "gemini"]\nscoped_rules = "on-demand"\n'})
    link(project, ".claude/commands/ship.md", "../../.gemini/skills/ship/SKILL.md")
    return project.commit()


@forks
def test_a_move_that_is_killed_at_any_write_is_finished_by_the_next_run(ready):
    whole, kills = copy_of(ready, "whole"), 0
    assert len(run_import(whole, "--move")["removed"]) >= 5
    for project in interrupted(ready, "import", "--move"):
        assert project.run("import", "--move").exit_code == 0, kills
        assert state(project) == state(whole), kills
        kills += 1
    assert kills > 15


@forks
def test_a_killed_move_is_not_finished_over_an_edit(ready):
    assert killed(ready, 4, "import", "--move")
    assert list(ready.root.glob(".playbind/unfinished-*"))
    ready.write({"docs/a.md": "EDITED\n"}).run("import", "--move")
    assert ready.read("docs/a.md") == "EDITED\n"


def test_a_moves_last_lines_say_what_became_of_the_originals(project):
    project.write({"CLAUDE.md": "Be kind.\n"}).commit()
    first = project.run("import", "--move").stdout
    assert ("Kept 1 original" in first, "loses nothing" in first) == (True, False)
    project.run("export", "claude")
    assert "Removed 1 original" in project.commit().run("import", "--move").stdout
    assert project.run("import", "--move").stdout == "No originals are left to remove.\n"


def test_an_entry_file_stays_while_a_personal_one_would_hide_the_shared_file(project):
    project.write({".gitignore": "CLAUDE.local.md\n", "CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": "TEAM\n"})
    reason = "claude would read no AGENTS.md for those with a CLAUDE.local.md"
    assert kept(moved(project, "export codex")) == {"CLAUDE.md": reason}
    assert kept(moved(project, "connect claude --no-check")) == {}


def test_the_shared_file_keeps_its_text_for_tools_that_playbind_does_not_know(project):
    assert kept(moved(project.write({"AGENTS.md": "TEAM\n"}), "export gemini")) == {}
    assert "TEAM" in project.read("AGENTS.md")
