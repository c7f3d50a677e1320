"""What a skill keeps on its way to each tool: its keys, its behaviour, its text and its files."""

import json
import os
import tomllib

import pytest
import skills_ref
import yaml

import playbind
from support.project import activity, document

CLAUDE, PORTABLE = ".claude/skills/go", ".agents/skills/go"


def export(project, *arguments):
    result = project.run("export", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def codes(report):
    return [one["code"] for one in report["diagnostics"]]


def keys(project, folder):
    return yaml.safe_load(project.read(f"{folder}/SKILL.md").split("---")[1])


def test_manual_only_in_each_tools_spelling(project):
    project.content({"go.md": activity(on_request=True), "other.md": activity()})
    export(project, "claude", "codex", "copilot", "cursor")
    for top in (".claude", ".github", ".cursor", ".agents"):
        assert keys(project, f"{top}/skills/go")["disable-model-invocation"] is True
    for top in (".claude", ".agents"):
        assert "disable-model-invocation" not in keys(project, f"{top}/skills/other")
    policy = yaml.safe_load(project.read(f"{PORTABLE}/agents/openai.yaml"))
    assert policy == {"policy": {"allow_implicit_invocation": False}}
    (complaint,) = skills_ref.validate(project.root / PORTABLE)
    assert "disable-model-invocation" in complaint
    assert "`go`" not in project.read("AGENTS.md")
    export(project.content({"go.md": activity()}))
    assert list(project.files(PORTABLE)) == [f"{PORTABLE}/SKILL.md"]


def test_a_tool_that_only_reads_the_same_entry_file_gets_nothing_until_it_is_named(project):
    export(project.content({"go.md": activity(on_request=True)}), "codex")
    assert not list(project.root.glob("*opencode*"))
    export(project, "opencode")
    assert ".opencode/commands/go.md" in export(project.content({"go.md": activity()}))["removed"]


def test_gemini_gets_a_command_for_a_manual_activity(project):
    body = 'Say """a\\b""" and {{args}}, !{date} or @{file}"\n'
    export(project.content({"go.md": activity(on_request=True, body=body)}), "gemini")
    prompt = tomllib.loads(project.read(".gemini/commands/go.toml"))["prompt"]
    assert prompt.endswith('Say """a\\b""" and {{ args }}, !\\{date} or @\\{file}"\n')
    assert not (project.root / ".agents").exists()
    assert ".gemini/commands/go.toml" in export(project.content({"go.md": activity()}))["removed"]


@pytest.mark.parametrize("theirs", [[], ["theirs"]])
def test_gemini_is_not_offered_the_shared_copy_of_a_manual_skill(project, theirs):
    settings = ".gemini/settings.json"
    before = json.dumps({"skills": {"disabled": theirs}}) if theirs else None
    project.write({settings: before} if theirs else {})
    project.content({"go.md": activity(on_request=True), "other.md": activity()})
    assert codes(export(project, "gemini", "codex")) == []
    assert json.loads(project.read(settings)) == {"skills": {"disabled": [*theirs, "go"]}}
    assert export(project)["written"] == []
    export(project.content({"go.md": activity()}))
    assert project.files(".gemini") == ({settings: before.encode()} if theirs else {})


@pytest.mark.parametrize(
    "origin", [{"written_for": ["claude"]}, {"imported_from": {".claude/commands/go.md": "0"}}]
)
def test_a_tool_gets_its_own_keys_and_placeholders_back(project, origin):
    own = {"argument-hint": "[a] --- b", "allowed-tools": ["Bash(git *)"], "hooks": {"Stop": [{"a": 1}]}}
    own |= {"metadata": {"version": "1.0", "tags": ["a"]}, "license": "MIT"}
    text = activity(body="Fix $1: !`date`\n", original_budget="low", choose_for=["go"], **own, **origin)
    export(project.content({"go.md": text}), "claude", "codex")
    assert keys(project, CLAUDE) == {"name": "go", "description": "Do the work.", "budget": "low", **own}
    assert "Fix $1: !`date`" in project.read(f"{CLAUDE}/SKILL.md")
    assert set(keys(project, PORTABLE)) == {"name", "description", "license", "metadata"}
    assert skills_ref.validate(project.root / PORTABLE) == []


def test_a_skill_behind_a_link_keeps_the_behaviour_of_both_readers(project):
    (project.root / ".claude/skills").mkdir(parents=True)
    (project.root / CLAUDE).symlink_to(f"../../{PORTABLE}")
    export(
        project.content({"go.md": activity(on_request=True, written_for="claude", model="haiku")}), "codex"
    )
    assert keys(project, CLAUDE).keys() >= {"model", "disable-model-invocation"}
    assert (project.root / PORTABLE / "agents/openai.yaml").is_file()


@pytest.mark.parametrize(
    ("typed", "exported"),
    [
        ("`awk '{print $1}'` or $ARGUMENTS", "`awk '{print \\$1}'` or \\$ARGUMENTS"),
        ("Not !`date`, but wow!`x`", "Not \\!`date`, but wow!`x`"),
        ("```!\ndate\n```", "``` !\ndate\n```"),
        ("${CLAUDE_SESSION_ID} in $HOME", "$\\{CLAUDE_SESSION_ID} in $HOME"),
        ("See @a.md, **@b.md** or me@example.com", "See \\@a.md, **\\@b.md** or me@example.com"),
        ("`npm i @a/b`\n\n    @cache\n\n- x\n  ```\n\n  @cache\n  ```", None),
    ],
)
def test_text_stays_text_in_a_claude_skill(project, typed, exported):
    export(project.content({"go.md": activity(body=f"{typed}\n")}), "claude", "codex")
    assert project.read(f"{CLAUDE}/SKILL.md").endswith(f"\n{exported or typed}\n")
    assert project.read(f"{PORTABLE}/SKILL.md").endswith(f"\n{typed}\n")


def test_a_shared_rule_stays_text_in_a_skill_that_was_written_for_the_tool(project):
    rule = document(body="Costs $5.\n", imported_from={".claude/rules/cost.md": "0"})
    export(project.content({"go.md": activity("cost", written_for="claude"), "cost.md": rule}), "claude")
    assert "Costs \\$5." in project.read(f"{CLAUDE}/SKILL.md")


def test_text_that_cannot_be_kept_is_reported(project):
    project.content({"go.md": activity(body='`awk "{print \\$1}"`\n')})
    assert codes(export(project, "claude")) == ["expanded-by-tool"]


def test_an_entry_file_imports_nothing_by_accident(project):
    project.content(
        {"go.md": document(always=True, applies_to="@ops/**"), "a.md": document(body="@b.md\n", always=True)}
    )
    export(project, "claude", "gemini")
    for name, count in (("CLAUDE.md", 1), ("GEMINI.md", 2)):
        assert project.read(name).count("\\@") == project.read(name).count("@") == count


OWN = {".env": b"A=1\r\n", "scripts/go.sh": b"\xff\0", "assets/SKILL.md": b"---\nrequires: [N]\n---\n"}
BODY = (
    "Run `${CLAUDE_SKILL_DIR}/scripts/go.sh` on [this](.go/assets/SKILL.md), see [the guide](../guide.txt).\n"
    "\nPaths to this skill's own files count from [its folder](.go/).\n"
)


@pytest.fixture
def with_files(project):
    project.write({"guide.txt": ""}).content({"go.md": activity(body=BODY, skill_files=".go")})
    project.content({f".go/{name}": data for name, data in OWN.items()})
    (project.root / "content/.go/scripts/go.sh").chmod(0o755)
    return project


def test_a_skills_own_files_come_along_and_are_found(with_files):
    project = with_files.content({".go/scripts/__pycache__/a.pyc": ""})
    export(project, "claude", "codex")
    for folder, variable in ((CLAUDE, "${CLAUDE_SKILL_DIR}"), (PORTABLE, PORTABLE)):
        files = {path.removeprefix(f"{folder}/"): data for path, data in project.files(folder).items()}
        text = files.pop("SKILL.md").decode()
        assert text.endswith(
            f"Run `{variable}/scripts/go.sh` on [this](assets/SKILL.md), see [the guide](guide.txt).\n"
        )
        assert files == OWN | {".playbind-files": files[".playbind-files"]}
        assert os.access(project.root / folder / "scripts/go.sh", os.X_OK)


def test_a_build_follows_the_files_and_removes_only_its_own_copies(with_files):
    project = with_files.write({"playbind.toml": 'exports = ["claude"]\n', "mine.txt": ""})
    project.build()
    listing = project.read(f"{CLAUDE}/.playbind-files") + "../../../mine.txt\n"
    project.write({f"{CLAUDE}/notes.txt": "Mine.", f"{CLAUDE}/.playbind-files": listing})
    project.content({".go/.env": None, ".go/new.txt": "New."}).build()
    assert project.read(f"{CLAUDE}/new.txt") == "New."
    assert not (project.root / CLAUDE / ".env").exists()
    project.content({"go.md": None, "other.md": activity()}).build()
    assert list(project.files(CLAUDE)) == [f"{CLAUDE}/notes.txt"]
    assert (project.root / "mine.txt").exists()


def test_a_file_that_git_ignores_is_not_copied_where_it_would_be_committed(with_files):
    project = with_files.write({".gitignore": "/content/.go/.env\n/secret\n", "secret": "MINE"}).commit()
    (project.root / "content/.go/linked").symlink_to("../../secret")
    export(project, "codex")
    assert project.read(f"{PORTABLE}/.playbind-files").split("\n")[1:] == [
        "assets/SKILL.md",
        "scripts/go.sh",
        "",
    ]


def test_codexs_own_file_keeps_its_other_keys(with_files):
    with_files.content({".go/agents/openai.yaml": "interface: {display_name: Go}\n"})
    export(with_files.content({"go.md": activity(skill_files=".go", on_request=True)}), "codex")
    assert list(yaml.safe_load(with_files.read(f"{PORTABLE}/agents/openai.yaml"))) == ["interface", "policy"]


def test_a_skill_from_the_first_releases_import_gets_its_files(project):
    text = activity(imported_from={f"{CLAUDE}/SKILL.md": "0"})
    export(project.content({"activities/go.md": text, "activities/go/run.sh": "RUN"}), "claude")
    assert project.read(f"{CLAUDE}/run.sh") == "RUN"


def test_nothing_is_written_into_an_original_skill(with_files):
    text = activity(skill_files=".go", on_request=True, imported_from={f"{PORTABLE}/SKILL.md": "0"})
    with_files.content({"go.md": text}).write({f"{PORTABLE}/SKILL.md": "Original.\n"})
    assert codes(export(with_files, "codex")) == ["export-blocked"]
    assert len(with_files.files(PORTABLE)) == 1
    assert playbind.check(with_files.root, strict=True).ok


@pytest.mark.parametrize("folder", ["..", ".", ".missing", "/etc"])
def test_a_folder_that_cannot_be_a_skills_is_reported(project, folder):
    assert codes(export(project.content({"go.md": activity(skill_files=folder)}), "codex")) == [
        "no-skill-files"
    ]
    assert len(project.files(PORTABLE)) == 1


def test_a_teams_skill_goes_back_to_its_folder(project):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\nscopes = ["web"]\n'})
    project.write({"web/.instructions/go.md": activity(imported_from={f"web/{CLAUDE}/SKILL.md": "0"})})
    export(project.content({"other.md": activity()}), "claude")
    assert keys(project, f"web/{CLAUDE}")["name"] == "go"
    assert f"web/{CLAUDE}/SKILL.md" in export(project.write({"web/.instructions/go.md": None}))["removed"]
