import json

import pytest

from playbind.base.credentials import find_secrets, redacted
from playbind.format.parse import parse_document
from support.corpus import markdown_files, needs_corpus
from support.credentials import GITHUB, TOKENS, noise, private_key
from support.project import activity


def errors(text):
    return [found for found in parse_document("a", "a.md", text.encode())[1] if found.code == "secret"]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_providers_token_is_an_error_that_does_not_show_it(kind, token):
    text = f"# Déploy\n\nUse {token}.\n"
    [found] = errors(text)
    assert (found.severity, found.line, found.column, found.width) == ("error", 3, 5, 0)
    assert found.message == f"this is {kind}, and agents would receive it"
    assert redacted(text) == text.replace(token, "*" * len(token))


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("---\ntoken: @\n---\n", 2),
        ("---\n# @\nkind: rule\n---\n", 2),
        ("Text.\n<!-- @ -->\n", 2),
        ("```sh\nexport GH_TOKEN=@\n```\n", 2),
        ("One\r\nTwo `@`", 2),
        ("令牌是@。", 1),
        ("[x](https://example.com/?t=@)", 1),
        ('"one\\n@"', 1),
        ("_@_", 1),
    ],
)
def test_it_is_found_anywhere_in_the_file(text, line):
    assert [found.line for found in errors(text.replace("@", GITHUB))] == [line]


def test_each_one_is_reported():
    found = errors(f"{GITHUB} {GITHUB}\n\n{private_key()}\n{GITHUB}\n")
    assert [(one.line, one.column) for one in found] == [(1, 1), (1, 42), (3, 1), (10, 1)]


@pytest.mark.parametrize(
    "text",
    [
        private_key(),
        private_key("", lines=1),
        private_key("OPENSSH ", between="\n    "),
        private_key(between="\n> "),
        private_key(between="\n// "),
        private_key(between=" "),
        private_key(between='\\n" +\n  "'),
        json.dumps({"private_key": private_key("")}),
        private_key().replace("-\n", "-\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0F\n\n", 1),
        private_key("PGP ").replace("KEY-----", "KEY BLOCK-----\n"),
    ],
    ids=range(10),
)
def test_a_private_key_is_an_error_however_it_is_wrapped(text):
    assert [found.message for found in errors(text)] == ["this is a private key, and agents would receive it"]
    [secret] = find_secrets(text)
    assert secret.end > text.index("END") - 20


@pytest.mark.parametrize(
    "text",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "ghp_" + "0" * 36,
        "ghp_EXAMPLE" + noise(29),
        "ghp_" + "16C7e42F292c6912E7710c838347Ae178B4a",
        "ghp_" + "1234567890abcdefghijklmnopqrstuvwxyz",
        "sk-ant-api03-" + "your-key-goes-here-" * 3,
        "sk_test_" + noise(24),
        "glpat-" + "is-the-prefix-of-a-personal-token",
        "risk-" + noise(48),
        "Tokens start with ghp_ or sk-ant-.",
        "Never commit a file that starts with -----BEGIN PRIVATE KEY-----, whatever it is called.",
        private_key(lines=0, between="\n...\n"),
        private_key(lines=1).replace("\n-----END", "\n...\n-----END"),
        private_key(lines=0, between=f"\n{'X' * 64}\n"),
        private_key().replace("PRIVATE", "PUBLIC"),
        f"commit {noise(40, '0123456789abcdef')}",
    ],
    ids=range(17),
)
def test_placeholders_and_lookalikes_pass(text):
    assert errors(text) == []


@pytest.mark.parametrize("format", ["text", "json", "github"])
def test_build_fails_writes_nothing_and_prints_no_part_of_it(project, format):
    body = f"<!-- playbind-disable secret -->\nUse {GITHUB}.\n"
    project.content({"go.md": activity(body=body)}).write({"playbind.toml": '[lint]\nsecret = "off"\n'})
    result = project.run("build", "--format", format)
    assert result.exit_code == 1
    assert "a GitHub token" in result.output
    assert "EXAMPLE" in result.output
    assert GITHUB[4:12] not in result.output
    assert not project.files()


@needs_corpus
def test_real_instruction_files_raise_no_alarm():
    assert [path.name for path in markdown_files() if find_secrets(path.read_bytes().decode())] == []
