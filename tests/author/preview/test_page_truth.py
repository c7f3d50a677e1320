"""The page shows only what is so."""

import json
import os
import re
import signal
import subprocess
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from playbind.author.preview.server import MOST_LINTED_FIRST, serve
from playbind.compile.workspace import Workspace
from support.browser import both_browsers, element, following, go, holds, texts, until
from support.desk import REPOSITORY, WORKFLOW
from support.packages import package, publisher
from support.project import activity, document

BROKEN = "---\nkind: [rule\n---\nText.\n"


def get(project, *arguments):
    return json.loads(project.run("get", *arguments, "--json").stdout)


def shows_reply(page, reply):
    until(page, texts(".delivered"), [reply["text"]])
    assert page.evaluate(holds(".reply .caption", f"{reply['estimated_tokens']:,} tokens"))


@both_browsers
def test_the_agents_text_is_what_get_prints(page, project, live):
    project.write(REPOSITORY).build()
    live({}, "bundle/review/text")
    shows_reply(page, get(project, "review"))
    go(page, "bundle/%2F/text")
    shows_reply(page, get(project))

    go(page, "call?activity=review&tool=codex")
    page.click("#path-0")
    page.keyboard.type("db/a.sql:12")
    caller = ("review", "--tool", "codex", "--path", "db/a.sql:12")
    shows_reply(page, get(project, *caller))
    assert page.evaluate(texts(".left-out li:not(.titles) .by")) == [
        "It is for another agent tool",
        *["No path matches its globs"] * 2,
    ]
    page.keyboard.press("Tab")
    page.keyboard.type("web/")
    shows_reply(page, get(project, *caller, "--path", "web/"))
    assert page.evaluate(texts(".reading .tag")) == ["file db/a.sql", "folder web"]

    project.content({"base.md": document(always=True, body="Be brief.\n")}).build()
    shows_reply(page, get(project, *caller, "--path", "web/"))
    assert page.evaluate("document.activeElement.id") == "path-1"


def test_a_call_that_cannot_be_answered_says_why(page, project, live):
    project.write(REPOSITORY)
    live({}, "call?activity=gone")
    expect(page.locator(".refusal")).to_contain_text('No activity is called "gone"')
    page.select_option("#activity", "review")
    expect(page.locator(".command")).to_have_text("playbind get review")
    page.fill("#path-0", "{a,b}" * 20)
    expect(page.locator(".refusal")).to_contain_text("name the files")


def test_a_saved_page_answers_what_it_can_and_says_what_it_cannot(page, project, saved):
    project.write(REPOSITORY).build()
    saved({}, "bundle/review/text")
    shows_reply(page, get(project, "review"))
    go(page, "call")
    page.fill("#path-0", "web/src/seed.sql")
    shows_reply(page, get(project, "--path", "web/src/seed.sql"))
    page.fill("#path-0", "new.sql")
    expect(page.locator(".refusal")).to_contain_text("does not hold that")
    expect(page.locator(".delivered")).to_have_count(0)


def test_a_saved_page_offers_only_what_it_holds(page, project, saved):
    def offered():
        return page.locator("main :is(input, textarea, select):visible").evaluate_all(
            "all => all.map(box => box.id)"
        )

    project.write(REPOSITORY)
    saved({}, "call")
    assert offered() == ["path-0", "activity", "sort-sent", "sort-left-out"]
    for address, controls in (
        ("call?path=db/a.sql", ["path-0"]),
        ("call?activity=review", ["activity"]),
        ("folders", []),
    ):
        go(page, address)
        assert [id for id in offered() if not id.startswith("sort-")] == controls
    go(page, "bundle/review")
    assert "Try it with a path" not in page.text_content("main")
    for path, offers in (("db/a.sql", 1), ("db/new.sql", 0)):
        page.fill("#search", path)
        assert page.locator(".offer").count() == offers


def test_the_sections_that_a_call_does_not_get_are_left_out(page, project, saved):
    project.write(REPOSITORY)
    saved({}, "call")
    row = page.locator(".left-out li", has_text="guide")
    assert row.locator("code, .by").all_text_contents() == [
        "#guide #long",
        "Only its other sections are required",
    ]
    go(page, "call?activity=review")
    assert row.count() == 0


def test_required_by_names_only_what_brings_that_text(page, project, saved):
    project.write(REPOSITORY)
    extra = document("tone", always=True, applies_to=["*.css"])
    saved({"extra.md": extra, "empty.md": document("tone", body=""), "tone.md": "Kind.\n"})
    expected = {
        "guide#short": "base",
        "base": "",
        "claude": "",
        "guide": "review",
        "tone": "empty",
        "review": "",
    }
    rows = """rows => rows.map(row => [
      row.querySelector('a').text + (row.querySelector('code')?.textContent ?? ''),
      row.querySelector('.by').textContent,
    ])"""
    for address, table, more in (
        ("call?activity=review", "sent", {}),
        ("bundle/review", "delivers", {"empty": "review"}),
    ):
        go(page, address)
        assert dict(page.locator(f".{table} li:not(.titles)").evaluate_all(rows)) == expected | more


def test_each_folder_of_the_picture_is_labelled(page, project, saved):
    page.set_viewport_size({"width": 400, "height": 800})
    project.write(REPOSITORY | {f"lib/{number}.py": "" for number in range(150)})
    saved({}, "folders")
    labels = page.locator(".tile > a:has(.cost)").all_text_contents()
    labels += page.locator(".unlabelled li:has(a)").all_text_contents()
    names = [re.fullmatch(r"(\D+)\d+ tokens", label)[1] for label in labels]
    assert {name.rstrip("/") for name in names} == {
        "lib",
        "content",
        "web",
        "db",
        "Files directly in the root",
    }
    assert re.fullmatch(r"\d+ tokens\d+ tokens", page.text_content(".shades"))


def test_on_demand_the_figures_count_what_a_call_gets(page, project, saved):
    project.write(REPOSITORY).build()
    counted = set(get(project, "review")["documents"])
    # The bundle holds `guide` twice, as an excerpt and whole, but a call gets each of its sections once.
    sizes = {entry["id"]: entry["tokens"] for entry in project.bundle("review")["documents"]}
    tokens = sum(sizes[id] for id in counted)
    assert json.loads(project.run("list", "--json").stdout)["activities"][-1]["estimated_tokens"] == tokens
    saved({})
    rows = page.locator(".bundles a")
    expect(rows).to_have_text([re.compile(text) for text in ("^No activity", "^deployon request", "^review")])
    expect(rows.last.locator(".figures strong")).to_have_text(str(tokens))
    rows.last.click()
    expect(page.locator(".on-demand .what a")).to_have_text(["locks", "sql", "web:style", "web:checks"])
    expect(page.locator(".on-demand .by").last).to_have_text("review")
    expect(page.locator(".delivers li", has_text="only for claude")).to_have_count(1)
    go(page, "document/web%3Astyle")
    expect(page.locator(".facts")).to_contain_text("scope webapplies to web/**")


def test_a_document_says_which_package_it_came_from(page, project, saved):
    kit = publisher(project)
    package(project.content({"go.md": activity()}), "add", "company", kit.root)
    saved({"ours.md": document(replaces="company:rules/testing")}, "document/company%3Asafety")
    expect(page.locator(".relations")).to_contain_text(f"commit {kit.git('rev-parse', 'HEAD')[:12]}")
    expect(page.locator("#navigation h2").last).to_have_text("Packages")
    go(page, "bundle/company%3Aactivities%2Freview")
    expect(page.locator(".contents .what")).to_have_text(
        [
            "company:safetypackage companyalways",
            "oursreplaces company:rules/testing",
            "company:activities/reviewpackage company",
        ]
    )


def test_the_map_of_folders_leads_to_the_costliest_reply(page, project, live):
    project.write(REPOSITORY).content({"review.md": None, "deploy.md": None})
    project.write({"web/.instructions/checks.md": None}).build()
    live({}, "folders")
    costs = [
        get(project, "--path", one) for one in ("web/src/seed.sql", "web/src/app.ts", "db/a.sql", "lib/a.py")
    ]
    until(page, texts(".groups .tokens"), [str(one["estimated_tokens"]) for one in costs])
    assert page.evaluate(holds(".tile.shade-0", "lib"))
    assert page.evaluate(holds(".tile.shade-5", "src"))
    area = "(({width, height}) => width * height)(%s.getBoundingClientRect())"
    web, db = (page.evaluate(area % element(f".map > .tile:has(> [title^={one}])")) for one in ("web", "db"))
    assert web / db == pytest.approx(3, rel=0.02)
    page.set_viewport_size({"width": 400, "height": 800})
    expect(page.locator(".map")).to_have_css("height", "420px")
    page.click(".tile.shade-5 > a")
    shows_reply(page, costs[0])


def test_a_bundles_graph_has_the_cost_of_the_excerpt(page, project, saved):
    project.content(
        {"go.md": activity("a#one"), "a.md": "# One\n\nShort.\n\n# Two\n\n" + "Long. " * 99}
    ).build()
    tokens = project.bundle()["documents"][0]["tokens"]
    saved({}, "bundle/go/graph")
    expect(page.locator(".node", has_text="a (excerpt)").locator(".quiet")).to_have_text(str(tokens))
    go(page, "graph/go")
    expect(page.locator(".node", has_text="a (excerpt)").locator(".quiet")).to_have_text(str(tokens))


def test_a_workflow_lists_only_what_its_steps_get(page, saved):
    saved({"flow.md": WORKFLOW, "tone.md": "Kind.\n", "base.md": document(always=True)}, "bundle/flow")
    expect(page.locator(".gets a")).to_have_text(["tone"])
    go(page, "bundle/flow/documents")
    expect(page.locator(".contents a")).to_have_text(["tone", "flow"])
    go(page, "bundle/flow/graph")
    expect(page.locator(".node")).to_have_count(2)
    go(page, "document/base")
    expect(page.locator(".relations a")).to_have_text(["No activity"])


@both_browsers
def test_no_page_lets_a_broken_file_go_unnoticed(page, project, live):
    live({"go.md": activity("a"), "a.md": document("b"), "b.md": "Text.\n"}, "bundle/go")
    project.content({"b.md": BROKEN})
    for address in ("", "call", "graph", "bundle/go"):
        go(page, address)
        until(page, holds("[role=alert]", "content/b.md cannot be read"))
    project.content({"b.md": document("nowhere")})
    until(page, holds(".page .problem", "content/b.md:2"))
    project.content({"b.md": "Text.\n"})
    until(page, texts("[role=alert]"), [])


def test_problems_follow_files_that_are_no_sources(page, project, live):
    live({"go.md": activity(body="Read [the plan](../docs/plan.txt).\n")}, "problems")
    expect(page.locator(".problem")).to_contain_text("broken-link")
    project.write({"docs/plan.txt": "Plan.\n"})
    expect(page.locator(".problem")).to_have_count(0)
    project.write({"docs/plan.txt": None})
    expect(page.locator(".problem")).to_contain_text("broken-link")


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot suspend a process with a signal")
def test_the_status_follows_a_server_that_is_suspended_or_stopped(page, project):
    command = project.content({"go.md": activity()}).command("preview", "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            expect(page.locator("h1")).to_have_text("Playbook")
            server.send_signal(signal.SIGSTOP)
            expect(page.locator("#status")).to_have_text("stalled")
            expect(page.locator(".notice")).to_contain_text("may be out of date")
            server.send_signal(signal.SIGCONT)
            expect(page.locator("#status")).to_have_text("live")
        finally:
            server.kill()
    expect(page.locator("#status")).to_have_text("offline")
    with serve(Workspace.open(project.root, use_cache=False), urlsplit(page.url).port):
        expect(page.locator("#status")).to_have_text("expired")
        expect(page.locator(".notice")).to_contain_text("Open the new address")


def test_a_large_project_shows_before_lint_ends_and_says_so(page, project, monkeypatch):
    rules = {f"rules/{number}.md": "Text.\n" for number in range(MOST_LINTED_FIRST)}
    project.content(
        rules | {"go.md": activity("rules/*", body='[a](nowhere.md) password = "x9Kq2mZ7vB4nR8tW"\n')}
    )
    may_end = threading.Event()

    def slow_search(*arguments):
        may_end.wait()
        return {}

    monkeypatch.setattr("playbind.author.lint.run.unknown_files", slow_search)
    with following(project.root) as preview:
        try:
            page.goto(f"{preview.url}#/document/go")
            expect(page.locator("body")).to_contain_text("Lint is still running", timeout=30_000)
            expect(page.locator("body")).to_contain_text("may hold a secret")
            assert "x9Kq2mZ7" not in page.content()
        finally:
            may_end.set()
        expect(page.locator("body")).not_to_contain_text("Lint is still running", timeout=30_000)
        expect(page.locator(".problem").first).to_be_visible()
