import json
import re

import pytest

from playbind.author.drawing import Drawing, DrawnNode, mermaid
from support.desk import WORKFLOW
from support.project import activity, document


@pytest.fixture
def playbook(project):
    files = {"a.md": document("b#part"), "b.md": "# Part\n", "end.md": "Unused.\n"}
    return project.content(files | {"go.md": activity("a"), "safety.md": document(always=True)})


def test_draws_every_document_and_requirement(playbook):
    assert playbook.run("graph").stdout == (
        "flowchart LR\n"
        '  d0["a"]\n'
        '  d1["b"]\n'
        '  d2["end"]\n'
        '  d3(["go"])\n'
        '  d4["safety"]\n'
        '  always{{"every bundle"}}\n'
        "  always --> d4\n"
        '  d0 -->|"#35;part"| d1\n'
        "  d3 --> d0\n"
    )


def test_a_name_narrows_it_to_that_bundle(playbook):
    drawing = json.loads(playbook.run("graph", "go", "--json").stdout)
    assert [node["id"] for node in drawing["nodes"]] == ["a", "b", "go", "safety"]
    assert {"id": "a", "step": None, "requires": "b", "section": "part"} in drawing["edges"]
    assert playbook.run("graph", "nothing").exit_code == 2


def test_draws_a_workflows_steps(project):
    assert project.content({"flow.md": WORKFLOW, "tone.md": "Kind.\n"}).run("graph", "flow").stdout == (
        "flowchart LR\n"
        '  subgraph d0["flow"]\n'
        '    d0s0("write<br>model, at most 3 visits")\n'
        '    d0s1[["send<br>calls mail#58;send"]]\n'
        '    d0s2[/"ask<br>asks a person"/]\n'
        '    d0s0 ==>|"write.grade #61;#61; #34;#60;b#62;#34;"| d0s1\n'
        '    d0s0 ==>|"otherwise"| d0s0\n'
        '    d0s0 -.->|"on failure"| d0s2\n'
        "  end\n"
        '  d1["tone"]\n'
        "  d0s0 --> d1\n"
    )


@pytest.mark.parametrize(
    "id",
    ['a"] --> b["', "<img src=x>", "`**a**`", "_a_", "#quot;", "%%{init}%%", "fa:fa-user", "$$x$$", "- a"],
)
def test_a_name_stays_text(id):
    label = re.fullmatch(
        r'flowchart LR\n  d0\["(.*)"\]\n', mermaid(Drawing((DrawnNode(id, "rule", False, 1, ()),), ()))
    )[1]
    assert re.fullmatch(r"(#\d+;|[a-z])(#\d+;|[a-z -])*", label)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == id


def test_warns_when_mermaid_would_refuse_the_size(playbook):
    assert playbook.run("graph").stderr == ""
    playbook.content({f"many/{number}.md": "Text.\n" for number in range(30)})
    result = playbook.content({f"go-{number}.md": activity("many/*") for number in range(17)}).run("graph")
    assert (result.exit_code, result.stdout.count("-->")) == (0, 513)
    assert "large-graph" in result.stderr


def test_a_broken_step_is_an_error_and_not_a_missing_arrow(project):
    broken = WORKFLOW.replace("to: send", "to: sned")
    project.content({"flow.md": broken, "tone.md": "Kind.\n", "go.md": activity()})
    result = project.run("graph")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "sned" in result.stderr
    assert project.run("graph", "go").exit_code == 1
