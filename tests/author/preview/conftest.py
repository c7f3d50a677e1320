"""One Chromium and one Firefox, each with one tab, for all the tests of the page."""

from contextlib import ExitStack

import pytest

from support.browser import chromium, element, following, holds, until
from support.firefox import firefox


@pytest.fixture(scope="package")
def chromium_tab():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    with chromium() as browser:
        tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        tab.errors = []
        tab.on("pageerror", lambda error: tab.errors.append(error))
        yield tab


@pytest.fixture(scope="package")
def firefox_tab():
    with firefox() as tab:
        yield tab


@pytest.fixture
def page(request):
    """Chromium's, unless the test is marked `both_browsers`. Any error in a script fails the test."""
    tab = request.getfixturevalue(f"{getattr(request, 'param', 'chromium')}_tab")
    tab.set_viewport_size({"width": 1400, "height": 900})
    yield tab
    tab.goto("about:blank")
    errors, tab.errors[:] = tab.errors[:], []
    assert errors == []


@pytest.fixture
def saved(page, project, tmp_path):
    """Open the file that `--out` writes for the project with this content, at an address."""

    def show(files, address=""):
        out = tmp_path / "preview.html"
        project.content(files).run("preview", "--out", out)
        page.goto(f"{out.as_uri()}#/{address}")
        until(page, f"!!{element('h1')}")

    return show


@pytest.fixture
def live(page, project):
    """The same, with a server that follows each save."""
    with ExitStack() as stack:

        def show(files, address=""):
            preview = stack.enter_context(following(project.content(files).root))
            page.goto(f"{preview.url}#/{address}")
            until(page, f"!!{element('h1')} && !{holds('.empty', 'Working it out')}")

        yield show
