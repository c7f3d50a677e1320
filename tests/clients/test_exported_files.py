"""What the real tools send to a model from exported files."""

import pytest

from clients.session import CLIENTS, run_client
from support.project import activity, document

FILE = "app/[slug]/page.ts"


@pytest.fixture
def project(project):
    project.write({"playbind.toml": "", FILE: "old\n", "notes.md": "IMPORTED\n"})
    return project.content(
        {
            "go.md": activity(description="OFFERED"),
            "wipe.md": activity(description="MANUAL", on_request=True),
            "base.md": document(body="BASE, and not @notes.md\n", always=True),
            "slug.md": document(body="SLUG\n", always=True, applies_to=r"app/\[slug\]/**"),
        }
    ).commit()


def words(request):
    # Codex lists a skill by its name alone, and the others with its description.
    text = request.text.replace("- go: ", "OFFERED").replace("- wipe: ", "MANUAL")
    return [word for word in ("BASE", "SLUG", "OFFERED", "MANUAL", "IMPORTED") if word in text]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_tool_gets_a_folders_rule_there_and_is_not_offered_a_manual_skill(project, client):
    assert project.run("export", client).exit_code == 0
    first, *_, last = run_client(client, project.root, [["read", FILE]]).requests
    assert words(first) == ["BASE", "OFFERED"]
    if client == "codex":  # it loads by itself only the files above the folder where it starts
        last = run_client(client, project.root, folder="app/[slug]").requests[0]
    assert words(last) == ["BASE", "SLUG", "OFFERED"]


def test_claude_gets_its_own_rule_beside_a_shared_entry_file(project):
    project.content({"mine.md": document(body="ONLY-CLAUDE\n", always=True, agent_tools=["claude"])})
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    assert project.run("export", "claude", "codex").exit_code == 0
    assert "ONLY-CLAUDE" not in project.read("AGENTS.md")
    assert run_client("claude", project.root).requests[0].text.count("ONLY-CLAUDE") == 1


def test_claude_gets_each_rule_once_from_codexs_files_where_git_ignores_its_own(project):
    assert project.write({".gitignore": "CLAUDE.md\n"}).run("export", "claude", "codex").exit_code == 0
    last = run_client("claude", project.root, [["read", FILE]]).requests[-1]
    assert [last.text.count(word) for word in ("BASE, and", "SLUG", "IMPORTED")] == [1, 1, 0]


def test_codex_reads_a_long_chain_to_its_end(project):
    project.content({"long.md": document(body="Words.\n\n" * 4200, always=True)})
    assert project.run("export", "codex").exit_code == 0
    assert "SLUG" in words(run_client("codex", project.root, folder="app/[slug]").requests[0])


def test_gemini_is_not_offered_a_manual_skill_that_codex_needs(project):
    assert project.run("export", "gemini", "codex").exit_code == 0
    assert words(run_client("gemini", project.root).requests[0]) == ["BASE", "OFFERED"]
