"""The page hides nothing, however narrow the window."""

from playwright.sync_api import expect

from support.browser import both_browsers, element, go, holds, texts, until
from support.desk import REPOSITORY, WORKFLOW
from support.project import activity, document

LONG = "long" * 30
TABLE = "| " + "Heading | " * 20 + "\n|" + "--:|" * 20 + "\n| " + "unbreakable | " * 20 + "\n"
CONDITION = " or ".join(f'write.grade == "grade number {number}"' for number in range(6))


def in_sight(selector):
    """Whether all of the first such element is in the window, and nothing covers its middle."""
    return f"""(one => {{
      const {{ left, right, top, bottom }} = one.getBoundingClientRect();
      const found = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
      return left >= 0 && right <= innerWidth && bottom <= innerHeight && one.contains(found);
    }})({element(selector)})"""


@both_browsers
def test_every_page_fits_a_phone(page, project, saved):
    page.set_viewport_size({"width": 400, "height": 800})
    project.write(REPOSITORY | {f"{LONG}/{LONG}.sql": ""})
    wide = document(always=True, applies_to=[f"{LONG}/**"], body=f"{TABLE}\n    {LONG}\n\n[a]({LONG}.md)\n")
    saved({f"{LONG}.md": wide, "flow.md": WORKFLOW, "tone.md": "Kind.\n"})
    bundles = ("bundle/review", "bundle/review/graph", "bundle/review/text", "bundle/flow")
    for address in (
        *bundles,
        f"call?path={LONG}/{LONG}.sql",
        "folders",
        "graph",
        "problems",
        "",
        f"document/{LONG}",
    ):
        go(page, address)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
    # A wide table scrolls by itself, and takes none of the other text with it.
    overflows = "(one => one.scrollWidth > one.clientWidth)(%s)"
    assert [page.evaluate(overflows % element(one)) for one in (".table", ".rendered .code")] == [True, False]


@both_browsers
def test_a_narrow_window_shows_errors_and_what_requires_a_document(page, saved):
    saved(
        {"go.md": activity("a"), "a.md": "Text.\n\n" * 80 + "[Gone](gone.md)\n", "b.md": document("nowhere")}
    )
    for width in (1040, 400):
        page.set_viewport_size({"width": width, "height": 800})
        go(page, "bundle/go")
        assert page.evaluate(texts(".contents li:nth-child(2) .by")) == ["go"]
        assert page.evaluate(in_sight(".contents li:nth-child(2) .by"))
        assert page.evaluate(in_sight("[role=alert] a"))
        go(page, "document/a")
        assert page.evaluate(in_sight(".own-problem"))
        page.click(".own-problem a")
        until(page, in_sight(".markdown .problem"))
    assert page.evaluate(in_sight("#menu .badge.error"))


def test_steps_come_in_the_order_written_with_their_whole_conditions(page, saved):
    page.set_viewport_size({"width": 400, "height": 1200})
    saved(
        {"flow.md": WORKFLOW.replace('write.grade == "<b>"', CONDITION), "tone.md": "Kind.\n"}, "bundle/flow"
    )
    tops = "[...document.querySelectorAll('.step')].map(one => [one.offsetTop, one.querySelector('a').text])"
    assert [name for _, name in sorted(page.evaluate(tops))] == ["write", "send", "ask"]
    assert page.evaluate(texts(".step:has(.tag) :is(h3 a, .tag)")) == ["write", "start"]
    assert page.evaluate(texts(".exit")) == [
        f"if {CONDITION} → send",
        "otherwise → write",
        "on failure → ask",
        *["then → this branch ends"] * 2,
    ]
    assert page.evaluate(in_sight(".exit"))
    assert page.evaluate(f"{element('.exit')}.scrollWidth <= {element('.exit')}.clientWidth")
    page.click(".step.human h3 a")
    until(page, holds(".markdown .chosen", "What now?"))


def test_the_menu_folds_away_and_the_colours_follow_the_system(page, saved):
    page.set_viewport_size({"width": 360, "height": 700})
    saved({"go.md": activity(LONG), f"{LONG}.md": document("last"), "last.md": "Text.\n"}, "graph/last")
    assert page.evaluate(in_sight(".node.focus"))
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Graph").click()
    expect(page.locator("#search")).to_be_hidden()
    for scheme, colour in (("dark", "rgb(21, 23, 27)"), ("light", "rgb(250, 250, 248)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


@both_browsers
def test_a_narrow_window_keeps_its_notice_and_stays_still_under_the_menu(page, saved):
    page.set_viewport_size({"width": 400, "height": 560})
    rules = {f"rules/{number}.md": "Text.\n" for number in range(30)}
    saved(rules | {"go.md": activity("rules/*"), "broken.md": document("nowhere")}, "bundle/go")
    page.evaluate("scrollTo(0, 900)")
    assert page.evaluate(in_sight("[role=alert] a"))

    page.keyboard.press("/")
    page.keyboard.type("text")
    for key in ("ArrowDown", *["Tab"] * 12, "ArrowUp"):
        page.keyboard.press(key)
    assert page.evaluate(in_sight(".result:focus"))
    assert page.evaluate(f"{element('.result:focus')}.parentNode.matches(':nth-child(12)')")
    assert page.evaluate("scrollY") == 900


def test_escape_closes_the_menu(page, saved):
    page.set_viewport_size({"width": 400, "height": 700})
    saved({"go.md": activity()})
    for open_menu in (lambda: page.click("#menu"), lambda: page.keyboard.press("/")):
        open_menu()
        assert page.is_visible("#navigation")
        page.keyboard.press("Escape")
        assert not page.is_visible("#navigation")
        expect(page.locator("#menu")).to_be_focused()
