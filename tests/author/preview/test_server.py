import os
import re
import signal
import subprocess
from urllib.parse import urljoin, urlsplit

import httpx2
import pytest

from playbind.author.preview.server import serve
from playbind.compile.workspace import Workspace
from support.files import WatchedDisk
from support.project import activity


def get(url, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    # Loading certificates would be most of each call.
    return httpx2.get(url, headers=headers, trust_env=False, verify=False)


@pytest.fixture
def preview(project):
    project.content({"go.md": activity("a"), "a.md": "Alpha.\n"})
    with serve(Workspace(WatchedDisk(project.root)), port=0) as served:
        yield served


def test_answers_only_to_its_own_name(preview):
    preview.refresh()
    assert urlsplit(preview.url).hostname == "127.0.0.1"
    for url in (preview.url + path for path in ("", "snapshot.json", "call.json", "folders.json")):
        assert get(url, Host="localhost:8000").status_code == 200
        assert get(url, Host="localhost.example.com").status_code == 400
    assert get(f"{preview.url}content/a.md").status_code == 404


@pytest.mark.parametrize("folder", ["/", "/wrong/", "/%D1%97/"])
def test_the_port_alone_opens_nothing(preview, folder):
    preview.refresh()
    for name in ("", "snapshot.json", "call.json", "folders.json", "document.json?id=a", "texts.json"):
        reply = get(urljoin(preview.url, folder + name))
        assert reply.status_code == 403
        assert urlsplit(preview.url).path.strip("/") not in f"{reply.text} {reply.headers}"


def test_the_address_that_a_browser_is_started_with_works_once(preview):
    url = preview.launch_url()
    assert urlsplit(preview.url).path.strip("/") not in url
    assert get(url).headers["Location"] == preview.url
    assert get(url).status_code == 403


def test_sends_a_snapshot_once_and_a_text_on_request(preview, project):
    url = f"{preview.url}snapshot.json"
    assert get(url).status_code == 204
    preview.refresh()
    etag = get(url).headers["ETag"]
    assert get(url, If_None_Match=etag).status_code == 304
    project.content({"a.md": "Omega.\n"})
    preview.refresh()
    assert "Omega" not in get(url, If_None_Match=etag).raise_for_status().text
    assert "Omega" in get(f"{preview.url}document.json?id=a").text


def test_a_port_in_use_is_named(preview, project):
    result = project.run("preview", "--port", urlsplit(preview.url).port)
    assert result.exit_code == 2
    assert "in use" in result.stderr


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl+C to one process")
def test_the_command_serves_until_interrupted(project):
    command = project.content({"go.md": activity()}).command("preview", "--port", 0)
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as server:
        try:
            assert get(re.search(r"http\S+", server.stdout.readline())[0]).status_code == 200
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(), server.stderr.read()) == (0, "")


def test_outlives_an_error_of_the_disk(preview, monkeypatch):
    def gone(*_):
        raise FileNotFoundError(2, "No such file or directory")

    with monkeypatch.context() as patch:
        patch.setattr(preview.workspace.files, "resolve", gone)
        preview.refresh()
    assert get(f"{preview.url}snapshot.json").json()["index"]["state"] == "halted"
    preview.refresh()
    assert get(f"{preview.url}snapshot.json").json()["index"]["state"] == "current"
