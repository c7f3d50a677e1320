"""Markdown made from a seed: nested blocks with the spellings that CommonMark allows for each.

It avoids the few inputs on which markdown-it-py differs, such as a line directly after a link definition.
"""

import random

_INLINE = [
    *("word", "two words", "*em*", "**bold**", "_a_b_", "é", "a|b", "1.", "&amp;", "\\[no](no.md)", "\\`"),
    *("`code`", "`` a`b ``", "`[no](no.md)`", "`<!-- no -->`", "<b>", "<https://example.com/[a](b)>"),
    *("[a](a.md)", "[b](<b c.md> 'title')", "![c](c.png)", "[![d](d.png)](d.md)", "[e](e(1).md#f)", "[f]"),
    *(
        "[g](https://example.com)",
        "[h][ref]",
        "[REF][]",
        "[i][none]",
        "[j](j\\_k.md)",
        "[k [l](l.md)](no.md)",
    ),
    *("<!-- one -->", "<!-- [no](no.md) -->", "[m](&#109;.md)", "[n] (no.md)"),
]
_FOLLOWS_ANY_LINE = ("#", "```", "~~~", "***", "___")


def generate(seed):
    rng = random.Random(seed)
    return "".join(f"{line}\n" for line in _blocks(rng, 0))


def inline(rng):
    return " ".join(["Text", *rng.choices(_INLINE, k=rng.randint(0, 4))])


def _blocks(rng, depth):
    lines, last = [], None
    for _ in range(rng.randint(1, 3 if depth else 7)):
        maker = rng.choice(_LEAVES + _CONTAINERS * (3 - depth))
        block = maker(rng, depth)
        is_tight = last in {_paragraph, _heading, _fence, _list, _quote} - {maker} and rng.random() < 0.4
        if lines and not (is_tight and block[0].startswith((*_FOLLOWS_ANY_LINE, "> ", "- T"))):
            lines += [rng.choice(["", "", " "])] * rng.randint(1, 2)
        lines, last = lines + block, maker
    return lines


def _paragraph(rng, depth):
    return [rng.choice(["", "", " "]) * bool(n) + inline(rng) for n in range(rng.randint(1, 3))]


def _heading(rng, depth):
    if rng.random() < 0.3:
        return [inline(rng), rng.choice(["===", "---", " =", "--  "])]
    return [f"{'#' * rng.randint(1, 7)} {inline(rng)}{rng.choice(['', ' ##', '#'])}"]


def _fence(rng, depth):
    mark = rng.choice("`~") * rng.randint(3, 4)
    inside = rng.choices(["# no", "", "- [no](no.md)", "<!-- no -->", mark[1:] + " x", "> no"], k=3)
    return [mark + rng.choice(["", "sh", " md x"]), *inside, mark + rng.choice(["", mark[0], "  "])]


def _other(rng, depth):
    return rng.choice(
        [
            ["***"],
            ["_ _ _"],
            ["Text", "", "    [no](no.md)", "", "     # no"],
            ["<!-- own", "", "lines -->"],
            ["<div>", "# no", "</div>"],
            ["<pre>", "", "# no", "</pre>"],
            ["[ref]: ref.md 'title'"],
            ["| a | b |", "|:--|--:|", "| [t](t.md) | `c` |", "| ragged |"],
            ["Text", "a | b", "--- | ---", "c | d"],
        ]
    )


def _quote(rng, depth):
    return [f"> {line}" if line else ">" for line in _blocks(rng, depth + 1)]


def _list(rng, depth):
    marker, lines = rng.choice(["-", "+", "*", "1.", "7)", "10."]) + " " * rng.choice([1, 1, 2, 3]), []
    for _ in range(rng.randint(1, 3)):
        first, *rest = [inline(rng), *(["", *_blocks(rng, depth + 1)] if rng.random() < 0.4 else [])]
        lazy = [inline(rng)] if not rest and rng.random() < 0.2 else []
        lines += [marker + first, *lazy, *(" " * len(marker) * bool(line) + line for line in rest)]
        lines += [""] * (rng.random() < 0.2)
    return lines


_LEAVES = [_paragraph, _paragraph, _heading, _heading, _fence, _other, _other, _other]
_CONTAINERS = [_quote, _list]
