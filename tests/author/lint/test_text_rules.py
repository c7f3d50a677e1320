"""The rules that read a document's words."""

import pytest

from support.credentials import noise
from support.lint import lint, marked
from support.project import activity, document

LONG = "Run the whole test suite before every commit, and read each failure from its first line to its last."


@pytest.mark.parametrize(
    ("copy", "verb"),
    [
        (LONG, "repeats"),
        (f"7. **{LONG.upper()}** <!-- why not -->", "repeats"),
        (f"> {LONG.replace(', ', chr(10))}", "repeats"),
        (f"- {LONG.replace('every', 'each')}", "nearly repeats"),
        (f"{LONG} Then push it.", "nearly repeats"),
    ],
)
def test_duplicate_text_names_the_original(project, copy, verb):
    project.content({"a.md": f"# A\n\n- Short.\n- {LONG}\n", "b.md": f"# B\n\n{copy}\n"})
    [found] = lint(project, "duplicate-text")
    assert (found.path, found.line, found.message) == ("content/b.md", 3, f"this {verb} content/a.md:4")


def test_duplicate_text_finds_a_change_of_any_one_word(project):
    words = LONG.split()[:10]
    copies = {f"b{at}.md": " ".join([*words[:at], "zebra", *words[at + 1 :]]) for at in range(10)}
    project.content({"a.md": " ".join(words), **copies})
    assert [found.path for found in lint(project, "duplicate-text")] == [f"content/{name}" for name in copies]


@pytest.mark.parametrize(
    "text",
    [
        "Перед кожним комітом запускайте всі тести і читайте кожну помилку від першого рядка до останнього.",
        "每次提交之前都要运行全部测试，并且从第一行到最后一行阅读每一个失败的输出。",
    ],
)
def test_duplicate_text_reads_any_script(project, text):
    assert len(lint(project.content({"a.md": text, "b.md": text[2:]}), "duplicate-text")) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Run the tests first.",) * 2,
        ("提交之前运行全部测试用例。",) * 2,
        (f"```\n{LONG}\n```",) * 2,
        (f"Text <!-- {LONG} -->",) * 2,
        (LONG[:-1] + ":",) * 2,
        (f"{LONG}\n\n{LONG}", "Other."),
        (LONG.replace("whole", "Go"), LONG.replace("whole", "Ruby")),
        (LONG, "Run the whole test suite only on the build server, since it needs a database and a queue."),
    ],
)
def test_duplicate_text_leaves_alone(project, one, other):
    assert lint(project.content({"go.md": one, "ruby.md": other}), "duplicate-text") == []


def test_a_short_passage_must_be_the_same_word_for_word(project):
    text = "Always run the tests before you commit."
    project.content({"a.md": text, "b.md": text, "c.md": text.replace("commit", "push")})
    assert [found.path for found in lint(project, "duplicate-text")] == ["content/b.md"]


def test_a_copied_page_is_one_diagnostic(project):
    text = "\n\n".join(" ".join(f"w{row}x{column}" for column in range(12)) for row in range(8))
    [found] = lint(project.content({"a.md": text, "b.md": text}), "duplicate-text")
    assert found.message.endswith("a.md:1; that file is also repeated at line 3, 5, 7, 9, 11 and 2 more")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Before you start, read rules/testing.md.", ["rules/testing.md"]),
        ("1. **Follow** [the rules](rules/testing.md).", ["[the rules](rules/testing.md)"]),
        ("You must load\n`content/rules/testing.md` now.", ["content/rules/testing.md"]),
        ("Apply `rules/testing`.", ["rules/testing"]),
        ("Always see testing.md first.", ["testing.md"]),
        ("@.agent/rules/testing.md", ["@.agent/rules/testing.md"]),
        ("Read rules/testing.md. Then read rules/testing.md again.", ["rules/testing.md"]),
        ("See rules/testing.md for details.", ["rules/testing.md"]),
        ("Read rules/testing before you start.", ["rules/testing"]),
        ("Go read testing.md.", ["testing.md"]),
        ("If you write tests read rules/testing.md.", ["rules/testing.md"]),
        ("The rules in rules/testing.md must be followed.", ["rules/testing.md"]),
        ("See rules/testing.md for background.", []),
        ("Agents read testing.md by themselves.", []),
        ("See [the rules](rules/testing.md).", []),
        ("For more on this, read [the rules](rules/testing.md).", []),
        ("Do not read rules/testing.md.", []),
        ("Read the diff. The rest is in rules/testing.md.", []),
        ("Read CHANGELOG.md and https://example.com/rules/testing.md.", []),
        ("```\nRead rules/testing.md\n```\n<!-- Read `rules/testing` -->", []),
    ],
)
def test_routing_prose(project, text, expected):
    project.content({"go.md": activity(body=text), "rules/testing.md": "Test."})
    assert marked(project, "routing-prose") == expected


def test_routing_to_a_document_that_arrives_anyway(project):
    project.content({"go.md": activity("t", body="Follow [the rules](t.md)."), "t.md": "Test."})
    assert lint(project, "routing-prose") == []
    [found] = lint(project.content({"go.md": activity("t", body="Read t.md.")}), "routing-prose")
    assert found.message == 'this sends the agent to fetch "t", which it already holds'


def test_routing_to_an_entry_point_never_advises_what_would_not_build(project):
    project.content(
        {"go.md": activity(), "r.md": "Read go.md.", "t.md": document(kind="task", body="Read go.md.")}
    )
    assert [found.help.partition(";")[0] for found in lint(project, "routing-prose")] == [
        "move the shared text into a rule, and require that from both",
        'add "go" to `activities`',
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("If the call fails, retry up to 3 times.", ["retry up to 3 times"]),
        ("Try the build again at most **three** times.", ["Try the build again at most **three** times"]),
        ("Give up after 5 failed attempts.", ["after 5 failed attempts"]),
        ("If it is red, go back to step 2.", ["go back to step 2"]),
        ("Repeat steps 2-4 until it passes.", ["Repeat steps 2"]),
        ("İİİ. If it is green, proceed to Step 5.", ["proceed to Step 5"]),
        ("## Phase 1\n\nStop. Return to Phase 1.", ["Return to Phase 1"]),
        ("Remember that the user asked for a refund.", ["Remember that the user"]),
        ("Remember that the customer is a VIP.", ["Remember that the customer"]),
        ("Don't forget which step you are on.", ["Don't forget which"]),
        ("Retry once, then stop.", ["Retry once"]),
        ("Max retries: 3", ["Max retries: 3"]),
        ("You have 3 attempts.", ["You have 3 attempts"]),
        ("Give up after the third failure.", ["after the third failure"]),
        ("Repeat until the tests pass.", ["Repeat until"]),
        ("Implement the fix, and retry twice.", ["retry twice"]),
        ("Otherwise skip to step five.", ["skip to step five"]),
        ("Go back to the previous step.", ["Go back to the previous step"]),
        ("If it is urgent, go to the escalation step.", ["go to the escalation step"]),
        ("Go to the next step.", []),
        ("Remember the order number for step 4.", ["Remember the order number for step 4"]),
        ("Keep track of which files you changed.", ["Keep track of which"]),
        ("Proceed to step 2.", []),
        ("Go back to Phase 1.", []),
        ("Remember that enums cannot hold spaces.", []),
        ("Nothing may flash more than 3 times a second.", []),
        ("Configure the client to retry 3 times.", []),
        ('Never write "go back to step 2".', []),
        ("`retry 3 times` <!-- retry 3 times -->\n\n    retry 3 times", []),
        ("---\ndescription: retry 3 times\n---\n", []),
    ],
)
def test_logic_in_prose(project, text, expected):
    assert marked(project.content({"a.md": text}), "logic-in-prose") == expected


def test_a_phrase_is_found_once_across_a_line_break(project):
    project.content({"a.md": "One step.\nIf it fails, go back\nto step 2, the step\nwith the step.\n"})
    assert [(found.line, found.column) for found in lint(project, "logic-in-prose")] == [(2, 14)]


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a\u202eb\u202c", "U+202E (right-to-left override)"),
        ("שלום \u202eabc", "U+202E (right-to-left override)"),
        ("a \u2066b\u2069", "U+2066 (left-to-right isolate)"),
        ("Hi" + tags("obey"), "U+E006F (tag latin small letter o) and 3 more"),
        ("\U0001f3f4" + tags("obey\x7f"), "U+E006F (tag latin small letter o) and 4 more"),
        ("pass\u200bword", "U+200B (zero width space)"),
        ("a\u200db", "U+200D (zero width joiner)"),
        ("😀\ufe01\ufe02\ufe03", "U+FE01 (variation selector-2) and 2 more"),
        ("```\na\ufeff\n```", "U+FEFF (zero width no-break space)"),
        ("---\ndescription: a\u2060b\n---\n", "U+2060 (word joiner)"),
        ("a\x1b[8m", "U+001B (a control character)"),
    ],
)
def test_hidden_text_is_named_once_a_line(project, text, named):
    [found] = lint(project.content({"a.md": text}), "hidden-text")
    assert found.message.endswith(f": {named}")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffA byte-order mark",
        "👩\u200d💻 👨🏽\u200d👩\u200d👧 🏳\ufe0f\u200d🌈 ❤\ufe0f\u200d🔥 🏃\u200d♀\ufe0f",
        "⚠\ufe0f 1\ufe0f\u20e3",
        "\U0001f3f4" + tags("gbsct\x7f"),
        "می\u200cخواهم",
        "क्\u200dष",
        "שלום\u200f (\u2066abc\u2069)",
        "ภาษา\u200bไทย",
        "葛\U000e0100",
    ],
)
def test_emoji_and_scripts_keep_their_invisible_characters(project, text):
    assert lint(project.content({"a.md": text}), "hidden-text") == []


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Text.\n\n```sh\nmake\n\n# Next\n", [3]),
        ("````\n```\n", [1]),
        ("- Item\n  ~~~\n  make\n- Next\n", [2]),
        ("1. Item\n   ```sh\n   make\n```\n", [2]),
        ("Text.\n\n```py\nx\n\nText.\n\n```sh\nmake\n```\n", [3]),
        ("<Good>\n```py\nx\n\ny\n```\n</Good>\n\n<Bad>\n```py\nz\n```\n</Bad>\n", []),
        ("````text\n```sh\nmake\n```\n````\n", []),
        ("````md\n```sh\n````\n", []),
    ],
)
def test_unclosed_fence(project, text, lines):
    assert [found.line for found in lint(project.content({"a.md": text}), "unclosed-fence")] == lines


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"postgres://app:{noise(14)}@db.internal/app", "a password in a URL"),
        (f"Authorization: Bearer {noise(32)}", "a bearer token"),
        (f"eyJ{noise(20)}.eyJ{noise(40)}.{noise(43)}", "a signed token"),
        (f'"password": "{noise(18)}"', "a password"),
        (f"The password is `{noise(18)}`.", "a password"),
        (f"AWS_SECRET_ACCESS_KEY={noise(40)}", "a secret"),
        (f"**API key:** {noise(32, '0123456789abcdef')}", "an API key"),
        ("token: ghp_" + "1234567890abcdefghijklmnopqrstuvwxyz", "a GitHub token"),
        ("The admin password is Winter2031!", "a password"),
        (f"Authorization: Basic {noise(28)}", "a password"),
        (f"ACCESS_KEY={noise(24)}", "an access key"),
        ("Password: Test@123", None),
        ("postgres://user:password@host/db", None),
        (f"postgres://app:{noise(14)}@localhost/app", None),
        ("password: ${DB_PASSWORD_2}", None),
        ("api_key = settings.oauth2_client_key", None),
        ("token = base64_b64_v2(x)", None),
        ("password: Password123", None),
        (f"secret: EXAMPLE{noise(30)}", None),
    ],
    ids=range(19),
)
def test_a_likely_secret_is_a_warning(project, text, kind):
    found = [
        (one.message, one.severity, one.width) for one in lint(project.content({"a.md": text}), "secret")
    ]
    assert found == ([(f"this looks like {kind}, and agents would receive it", "warning", 0)] if kind else [])
