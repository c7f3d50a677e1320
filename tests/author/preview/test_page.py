"""What a reader can do on the page."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import both_browsers, element, go, holds, texts, until
from support.project import activity, document

GUIDE = "# Guide\n\nIntro.<!-- private -->\n\n## Short\n\nBrief.\n\n## Long\n\nAt length.\n"
FILES = {"go.md": activity("guide", budget=100), "guide.md": GUIDE}


def width(locator):
    return locator.bounding_box()["width"]


def test_bars_show_tokens_against_the_budget(saved, page, project):
    project.content(FILES).build()
    tokens = project.playbook().bundle("go").tokens
    saved({"tight.md": activity("guide", budget=5)})
    within, over = page.locator(".bundles a").all()
    expect(within.locator(".figures")).to_have_text(f"{tokens} / 100{tokens}% of budget")
    share = width(within.locator(".slices")) / width(within.locator(".track"))
    assert share == pytest.approx(tokens / 100, abs=0.01)
    assert width(within.locator(".slice.rule")) > width(within.locator(".slice.entry"))
    expect(over).to_contain_text(f"{tokens - 5} over budget")


def test_bundles_and_their_documents_can_be_sorted(saved, page):
    saved(FILES | {"a.md": activity(budget=4), "big.md": activity("guide", body="Word. " * 99, budget=9000)})
    for order, names in (("Tokens", ["big", "go", "a"]), ("Share of budget", ["a", "go", "big"])):
        page.select_option("#sort-bundles", order)
        expect(page.locator(".bundles h3")).to_have_text([re.compile(f"^{name}") for name in names])
    go(page, "bundle/big")
    expect(page.locator(".contents a")).to_have_text(["guide", "big"])
    page.get_by_label("Sort by").select_option("Tokens")
    expect(page.locator(".contents a")).to_have_text(["big", "guide"])


def test_copies_the_agents_text(live, page, project):
    project.content(FILES).build()
    reply = project.run("get", "go").stdout
    live({})
    for address, text in (
        ("bundle/go/text", reply),
        ("document/guide", reply.partition("\n=== content/go")[0]),
    ):
        go(page, address)
        page.get_by_role("button", name="Copy").click()
        expect(page.locator(".copy")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()").replace("\r\n", "\n") == text


def test_search_matches_paths_and_marks_a_snippet(saved, page):
    saved(FILES | {"rules/uk.md": "# Стиль\n\n" + "Слово. " * 20 + "Пишіть КОРОТКО (a+b).\n"})
    for query, marked in (
        ("content\\rules/uk.md", ["content/rules/uk.md"]),
        ("коротко (a+", ["КОРОТКО", "(a+"]),
    ):
        page.click("h1")
        page.keyboard.press("/")
        page.keyboard.type(query)
        until(page, texts(".result .name"), ["rules/uk"])
        assert page.evaluate(texts(".snippet mark")) == marked
    page.keyboard.press("Enter")
    until(page, holds(".markdown .chosen", "КОРОТКО"))


@both_browsers
def test_keys_work_under_any_layout(saved, page):
    def press(key, code):
        event = json.dumps({"key": key, "code": code, "bubbles": True, "cancelable": True})
        return page.evaluate(f"document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {event}))")

    saved(FILES, "document/guide")
    russian = [("\u043e", "KeyJ")] * 3 + [("\u043b", "KeyK")]
    dvorak = [("h", "KeyJ"), ("j", "KeyC"), ("k", "KeyV")]
    for key, code in russian + dvorak:
        press(key, code)
    assert page.evaluate(holds(".markdown .chosen", "Brief."))
    press(".", "Slash")
    assert page.evaluate("document.activeElement.id") == "search"
    assert press(".", "Slash"), "in the search box it types a full stop"


def test_renders_markdown_with_its_html_as_text(saved, page):
    text = "# Title\n\n**Bold** <b>tag</b> &amp; ![logo](logo.png) [next](guide.md#long)\n\n"
    saved(FILES | {"a.md": text + "| A |\n|--:|\n| 1 |\n"}, "document/a")
    assert page.evaluate(texts(".prose :is(h3, strong, td, b, img)")) == ["Title", "Bold", "1"]
    assert page.evaluate(texts(".prose p")) == ["Bold <b>tag</b> & logo next"]
    assert page.evaluate(f"getComputedStyle({element('.prose td')}).textAlign") == "right"
    page.click(".prose a")
    until(page, holds(".rendered .chosen", "At length."))


def test_renders_tables_and_footnotes_as_github_does(saved, page):
    table = "| A | B |\n|---|---|\n| short |\n| `a \\| b` | c \\| d | extra |\n"
    notes = "# One\n\nFirst[^b].\n\n[^a]: Ay.\n\n# Two\n\nSecond[^a], again[^b].\n\n[^b]: *Bee*.\n"
    saved({"a.md": f"{table}\n{notes}"}, "document/a")
    assert page.evaluate(texts(".prose td")) == ["short", "", "a | b", "c | d"]
    assert page.evaluate(texts(".prose sup")) == ["[1]", "[2]", "[1]"]
    assert page.evaluate(texts(".footnotes li p")) == ["Bee.", "Ay."]
    assert "[^" not in page.text_content(".rendered")


@both_browsers
def test_typing_in_a_list_chooses_the_entry_that_was_typed(live, page):
    live(FILES | {f"{name}.md": activity() for name in ("debug", "deploy", "eject", "plan")})
    for address, id, typed, value in (
        ("call", "activity", "dep", "deploy"),
        ("graph", "around", "dep", "deploy"),
        ("folders", "activity", "dd", "deploy"),
        ("document/guide", "section", "lo", "long"),
    ):
        go(page, address)
        until(page, f"!!{element(f'#{id}')}")
        page.evaluate(f"{element(f'#{id}')}.focus()")
        page.keyboard.type(typed)
        until(page, f"[{element(f'#{id}')}.value, location.hash.endsWith('{value}')]", [value, True])


def test_three_panes_show_one_document_and_mark_one_section(saved, page, project):
    saved(FILES, "document/guide")
    project.build()
    assert page.locator(".markdown .line").all_text_contents() == GUIDE.splitlines()
    page.get_by_role("button", name="JSON").click()
    assert json.loads(page.locator(".json .code").text_content()) == project.bundle()["documents"][0]
    expect(page.locator(".agent")).not_to_contain_text("private")
    for pane, text in (("markdown", "Brief."), ("json", "At length."), ("agent", "Intro.")):
        page.locator(f".{pane}").get_by_text(text).first.click()
        expect(page.locator(".chosen")).to_have_text([re.compile(text)] * 3)
    page.reload()
    expect(page.locator(".chosen")).to_have_text([re.compile("Intro")] * 3)


def test_works_by_keyboard_alone(saved, page):
    saved(FILES)
    for _ in range(2):  # the second time, the result is open already
        page.keyboard.press("/")
        page.keyboard.type("at LENGTH")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("guide")
        expect(page.locator("main")).to_be_focused()
    for _ in range(5):  # three links and the list of sections come first
        page.keyboard.press("Tab")
    expect(page.get_by_role("region", name="Markdown")).to_be_focused()
    page.keyboard.type("kkj")
    expect(page.locator(".chosen")).to_have_text([re.compile("Brief")] * 3)


def test_the_graph_traces_requirements_and_survives_a_cycle(saved, page):
    saved(FILES | {"other.md": activity("x"), "x.md": document("y"), "y.md": document("x")}, "graph")
    expect(page.locator(".edge")).to_have_count(4)
    page.locator(".node", has_text="guide").focus()
    expect(page.locator(".node.lit")).to_have_text([re.compile("^go"), re.compile("^guide")])
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("guide")


def test_html_stays_text_and_nothing_is_fetched(saved, page):
    markup = (
        "</script><script>window.ran = 1</script><img src=x.png onerror='window.ran = 1'> $data <!--<script>"
    )
    entry = activity("__proto__", markup, description=markup, body=f"# {markup}\n\n{markup}\u202e\n")
    saved({"go.md": entry, "__proto__.md": document(slug=markup, applies_to=[markup])})
    for address in ("bundle/go", "bundle/go/text", "problems", "document/__proto__", "", "document/go"):
        go(page, address)
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("main :is(img, script)").count() == 0
    expect(page.locator(":is(.agent, .rendered) .unseen")).to_have_text(["U+202E"] * 2)
    assert page.evaluate("window.ran") is None
    fetched = page.evaluate("performance.getEntriesByType('resource').map(one => one.name)")
    assert [url for url in fetched if not url.startswith("data:")] == []


def test_follows_saves_and_shows_errors_in_place(live, page, project):
    live(FILES, "document/go")
    pane = page.get_by_role("region", name="Markdown")
    pane.focus()
    project.content({"go.md": activity("gide", body="Edited.\n")})
    expect(page.locator('[data-line="4"] + .problem.error')).to_contain_text('did you mean "guide"?')
    expect(page.locator("u.error")).to_contain_text("gide")
    expect(page.locator(".agent")).to_contain_text("Edited.")
    expect(pane).to_be_focused()

    project.content(FILES)
    expect(page.locator(".agent")).to_contain_text("Go.")
    project.write({"playbind.toml": "content = \n"})
    expect(page.get_by_role("alert")).to_contain_text("bad-settings")
    expect(page.locator(".agent")).to_contain_text("Go.")
    project.write({"playbind.toml": None})
    expect(page.locator(".problem")).to_have_count(0)
    go(page, "document/guide")
    expect(page.locator(".agent")).to_contain_text("Brief.")


def test_a_large_project_is_packed_and_drawn_a_page_at_a_time(saved, page):
    rules = {f"rules/{number}.md": f"Rule {number}.\n" for number in range(600)}
    saved(rules | {"go.md": activity("rules/*"), "long.md": "```\n" + f"{'long ' * 99}\n" * 1500 + "```\n"})
    assert page.locator("#snapshot").text_content().startswith('"')
    for address in ("graph", "document/rules%2F599", "bundle/go"):
        go(page, address)
        assert page.locator("*").count() < 2000
    page.locator("main").get_by_role("button", name="Show more (501 left)").click()
    expect(page.locator(".contents a")).to_have_count(200)
    page.fill("#search", "rule 599.")
    expect(page.locator(".result .name")).to_have_text(["rules/599"])
