"""What an agent reads in place of each link and comment."""

import pytest

from support.mirror import nodes
from support.project import activity, document

NEIGHBOURS = {
    "house.md": document(always=True),
    "naming.md": document("deep"),
    "deep.md": "Deep.\n",
    "css.md": document("colours", applies_to="*.css"),
    "colours.md": "Named.\n",
    "adr.md": "# Summary\n",
    "sibling.md": "Required by the activity, not by the document.\n",
    "my notes.md": "Notes.\n",
}


def agent_text(project, body, reference="db/tables"):
    tables = document("naming", "css", "adr#summary", body=body)
    project.content({**NEIGHBOURS, "db/tables.md": tables, "go.md": activity("sibling", reference)}).build()
    entry = project.bundle()["documents"][-2]
    assert all(node["agent_text"] != node["text"] for node in nodes(entry) if "agent_text" in node)
    return "".join(node.get("agent_text", node.get("text", "")) for node in nodes(entry))


@pytest.mark.parametrize(
    ("typed", "delivered"),
    [
        ("[the names](../naming.md)", "the names"),
        ("[the names](../naming.md#plurals)", "the names"),
        ("[two steps away](../deep.md)", "two steps away"),
        ("[in the prefix](../house.md)", "in the prefix"),
        ("[scoped](../css.md)", "[scoped](content/css.md)"),
        ("[behind a scoped one](../colours.md)", "[behind a scoped one](content/colours.md)"),
        ("[an excerpt](../adr.md#summary)", "[an excerpt](content/adr.md#summary)"),
        ("[in this bundle only](../sibling.md)", "[in this bundle only](content/sibling.md)"),
        ("[spaced](../my%20notes.md)", "[spaced](content/my%20notes.md)"),
        ('[code](../../src/app.py "Title")', '[code](src/app.py "Title")'),
        ("[folder](../../src/)", "[folder](src/)"),
        ("![a picture](plan.png)", "![a picture](content/db/plan.png)"),
        ("<step>\nRead [the names](../naming.md).\n</step>", "<step>\nRead the names.\n</step>"),
        ("[terms][t]\n\n[t]: ../sibling.md", "[terms][t]\n\n[t]: content/sibling.md"),
        ("![doc](../naming.md)", "![doc](content/naming.md)"),
        ('<img src="../naming.md">', '<img src="content/naming.md">'),
        ("![doc][n], [it][n]\n\n[n]: ../naming.md", "![doc][n], it\n\n[n]: content/naming.md"),
        ("[![badge](b.png)](../naming.md)", "![badge](content/db/b.png)"),
        ("See [](../naming.md).", "See [](content/naming.md)."),
        ("[terms](TERMS)", "[terms](content/db/TERMS)"),
        ("[terms]\n\n[terms]: TERMS", "[terms]\n\n[terms]: content/db/TERMS"),
        ("[unused]: plan.png", "[unused]: content/db/plan.png"),
        ("[route](routes/$id.tsx)", "[route](content/db/routes/$id.tsx)"),
        ("[route]([id]/page.tsx)", "[route](content/db/[id]/page.tsx)"),
        ("[report](../../out/{{date}}.md)", "[report](out/{{date}}.md)"),
        ("[part](plan.md#{{part}})", "[part](content/db/plan.md#{{part}})"),
        ("[ok](%D0%BE%D0%BA.md)", "[ok](content/db/ок.md)"),
        ("[spaced](<../my notes.md>)", "[spaced](<content/my%20notes.md>)"),
        ("Keep<!-- maybe --> it short.", "Keep it short."),
    ],
)
def test_links_and_comments_are_rewritten(project, typed, delivered):
    assert agent_text(project, typed + "\n") == delivered + "\n"


@pytest.mark.parametrize(
    "typed",
    [
        "[web](https://example.com/a.md) [here](#top) [root](/docs/a.md)",
        "Not `[x](../naming.md)`.",
        "[a]({{url}}) [b]({url}) [c](out/{{name}}.md) ![d]({{image}}) <a href='{{ url }}'>e</a>",
        "[a]($URL) [b]($url) [c](${BASE}/a.md) [d](%URL%) [e](<the address>) [f]([url]) [g](<owner>)",
        "[a](url) [b](PR_LINK) [c](...) [d](~/notes.md) [e](@/a.md) [f](www.example.net) [g](a@example.com)",
        "[TODO]: fix\n[Note]: later.\n\n- [ ]: undone",
        "[the ticket][t]\n\n[t]: {{url}}",
        "Call handlers[0](event).",
        "```html\n<!-- sample -->\n```",
        "\\# of seats: ten\n\nPress ``ctrl+`+k`` for {{ name }}, $ARGUMENTS and @other.md.",
    ],
)
def test_everything_else_arrives_untouched(project, typed):
    assert agent_text(project, typed + "\n") == typed + "\n"


def test_an_excerpt_spells_out_a_link_whose_definition_it_leaves_behind(project):
    body = "# One\n\nSee [terms][t].\n\n# Two\n\n[t]: ../sibling.md\n"
    assert agent_text(project, body, "db/tables#one") == "# One\n\nSee [terms](content/sibling.md).\n\n"


def test_tokens_count_what_is_delivered(project):
    project.content(
        {"go.md": activity("a", "b"), "a.md": "Hi.\n", "b.md": f"Hi.<!-- {'note ' * 99}-->\n"}
    ).build()
    a, b, _ = project.bundle()["documents"]
    assert a["tokens"] == b["tokens"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("<!-- TODO\n\nNever push.\n\nThe flow is draft --> review.\n", "unclosed-comment"),
        ("<!-- TODO\n\nNever push.\n\n```mermaid\nA --> B\n```\n", "unclosed-comment"),
        ("<<<<<<< HEAD\nA\n=======\nB\n>>>>>>> b\n", "merge-conflict"),
    ],
)
def test_text_that_is_delivered_or_hidden_by_mistake_is_an_error(project, body, code):
    [found] = project.content({"go.md": activity(body=body)}).errors()
    assert (found.code, found.line) == (code, 5)


def test_a_comment_that_is_never_closed_gets_a_warning(project):
    [diagnostic] = project.content({"go.md": activity(body="Keep <!-- this\n")}).build().diagnostics
    assert (diagnostic.code, diagnostic.line) == ("unclosed-comment", 5)


@pytest.mark.parametrize("body", ["<!-- A\n\nB -->\nGo.\n", "<!-- A\n\nB\n--> Go.\n", "<!-- A\nB --> Go.\n"])
def test_a_long_comment_that_is_closed_gets_no_warning(project, body):
    assert project.content({"go.md": activity(body=body)}).build().diagnostics == ()
