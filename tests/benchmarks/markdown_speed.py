"""Times the Markdown reader on the corpus, and on files of awkward shapes.

Run from the checkout: PYTHONPATH=tests python tests/benchmarks/markdown_speed.py [MEGABYTES]
"""

import sys
import time

from playbind.format.markdown.marks import find_marks, unclosed_comment, unclosed_fences
from playbind.format.markdown.outline import outline
from playbind.format.markdown.rewrite import UNLINK, edits_for
from support.markdown_oracle import corpus_bodies

# Each shape is a head, a part repeated up to the size, and a tail.
SHAPES = [
    ("# a", " ", "b"),
    ("# ", "*a ", ""),
    ("# ", "[a](", ""),
    ("# ", "<a b=c\t", ""),
    ("# <a b=c", "\tc", ""),
    ("", "# a\n", ""),
    ("", "# *a*\n", ""),
    ("", "a\n", "==="),
    ("", "a\n\n", ""),
    ("", "[a]: b\n- c\n\n", ""),
    ("", "[a]: b\n", ""),
    ("[a]: b\n\n", "[a]", ""),
    ("", "- a\n", ""),
    ("", "-\n", ""),
    ("- [a](b)\n", "a\n", ""),
    ("", "> a\n# b\n", ""),
    ("", ">" * 100 + "[a](b)\n", ""),
    ("", "- " * 100 + "a\n", ""),
    ("> " + "- " * 99 + "a\n", ">\n", ""),
    ("- a\n", "\n", "b"),
    ("", "a|b\n-|-|-\n", ""),
    ("a|b\n-|-\n", "[a](b)\n", ""),
    ("", "[", "](a)"),
    ("", "[a](", ""),
    ("", '[a](b "', ""),
    ("[a](b) ", "`a", ""),
    ("[a](b) ", '<a b="', ""),
    ("a ", "<!--", ""),
    ("", "<!--\n", ""),
    ("", "<!--\n\n", "-->"),
    ("a", "<!---->b", ""),
    ("", "<!---->\n", ""),
    ("", "<a>\n```a\n\n", ""),
    ("", "<a>\n```\n\n```\n\n", ""),
]


def timed(action):
    started = time.process_time()
    result = action()
    return time.process_time() - started, result


def read_marks(text, blocks):
    unclosed_comment(text, blocks)
    unclosed_fences(text, blocks)
    return edits_for(text, find_marks(text, blocks), lambda mark: UNLINK)


def measure(text):
    outline_seconds, blocks = timed(lambda: outline(text))
    return outline_seconds, timed(lambda: read_marks(text, blocks))[0]


def main(megabytes):
    if texts := list(corpus_bodies().values()):
        size = sum(len(text.encode()) for text in texts) / 1e6
        runs = [[sum(stage) for stage in zip(*map(measure, texts), strict=True)] for _ in range(5)]
        outlines, marks = (size / min(stage) for stage in zip(*runs, strict=True))
        print(f"corpus of {size:.1f} MB: outline {outlines:.1f} MB/s, marks and edits {marks:.1f} MB/s")
    for head, part, tail in SHAPES:
        seconds = measure(f"{head}{part * int(megabytes * 2**20 / len(part))}{tail}\n")
        print(
            "outline {:5.2f} s, marks and edits {:5.2f} s".format(*seconds), repr(head[:9]), repr(part[:20])
        )


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 5)
