import json
import shutil

import pytest

from playbind import PlaybindError, Playbook
from support.project import activity, document

GO = "dist/activities/go.json"


@pytest.fixture
def built(project):
    project.content({"go.md": activity("rule"), "stop.md": activity("rule"), "rule.md": "First.\n"}).build()
    return project


def test_the_bundles_need_neither_the_markdown_nor_their_place(built, tmp_path):
    shutil.copytree(built.root / "dist", tmp_path / "copy")
    shutil.rmtree(built.root)
    assert "First." in Playbook.load(tmp_path / "copy").instructions(["go"])


def test_the_root_is_worked_out_from_a_nested_dist(project):
    project.write({"playbind.toml": 'dist = "agents/bundles"\n'})
    project.content(
        {"go.md": activity("py"), "py.md": document(applies_to="src/*.py", body="Hints.\n")}
    ).build()
    playbook = Playbook.load(project.root / "agents/bundles")
    assert "Hints." in playbook.instructions("go", project.root / "src/a.py")
    assert "Hints." not in playbook.instructions("go", project.root / "lib/a.py")


def test_unknown_fields_are_ignored(built):
    bundle = built.bundle() | {"later": 1}
    bundle["documents"][0]["blocks"][0]["later"] = 1
    assert "First." in built.write({GO: json.dumps(bundle)}).playbook().instructions(["go"])


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*upgrade playbind"),
        (lambda text: text.replace("  ", "<<<<<<< HEAD\n", 1), "merge-conflict markers.*playbind build"),
        (lambda text: text[:200], "damaged.*playbind build"),
        (lambda text: None, "there is no.*playbind build"),
    ],
)
def test_a_bundle_that_cannot_be_used_says_why(built, edit, said):
    built.write({GO: edit(built.read(GO))})
    with pytest.raises(PlaybindError, match=said):
        built.playbook().instructions(["go"])


def test_a_wrong_name_gets_the_valid_ones(built):
    with pytest.raises(PlaybindError, match=r'did you mean "stop"\? the activities are: go, stop'):
        built.playbook().instructions(["stpo"])


def test_two_versions_of_a_document_are_never_delivered(built):
    playbook = built.playbook()
    playbook.instructions(["go"])
    old = built.read(GO)
    built.content({"rule.md": "Second.\n"}).build()
    text = playbook.instructions(["go", "stop"])
    assert ("First." in text, "Second." in text) == (False, True)
    with pytest.raises(PlaybindError, match=r"two versions.*playbind build"):
        built.write({GO: old}).playbook().instructions(["go", "stop"])
