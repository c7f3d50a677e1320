"""How often does ranking find the right activity, and how fast? Exits with 1 if a warm search is too slow.

Each argument is a JSON file of labelled requests:
{"routes": {NAME: {"description": TEXT, "choose_for": [REQUEST, ...]}}, "test": [[REQUEST, NAME], ...]}
"""

import json
import random
import re
import sqlite3
import statistics
import sys
import time
from pathlib import Path

from playbind.deliver.paths import Paths
from playbind.deliver.ranking import ActivityIndex
from playbind.format.bundle import Route
from support.corpus import CORPUS
from support.project import CHECKOUT

ACTIVITIES = 1000
LIMIT_MS = 10
# CPU time, which other work on the machine disturbs less. Windows counts it too coarsely.
clock = time.perf_counter if sys.platform == "win32" else time.process_time


def plain_bm25(routes):
    """FTS5 as it comes: one row for each activity, the Porter stemmer, and the words joined by OR."""
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE rows USING fts5(name, text, tokenize = porter)")
    rows = [(route.name, " ".join([route.description, *route.choose_for])) for route in routes]
    database.executemany("INSERT INTO rows VALUES (?, ?)", rows)

    def rank(request):
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", request))
        found = database.execute("SELECT name FROM rows WHERE rows MATCH ? ORDER BY rank LIMIT 10", [query])
        return [name for (name,) in found]

    return rank


def ours(routes):
    index = ActivityIndex(routes)
    return lambda request: [match.route.name for match in index.search(request, limit=10)]


def quality(files):
    print("| Set | Activities | Requests | Ranking | First | Top three | Top ten |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for file in files:
        data = json.loads(file.read_text(encoding="utf-8"))
        routes = [
            Route(name=name, description=one["description"], path="", choose_for=tuple(one["choose_for"]))
            for name, one in data["routes"].items()
        ]
        for title, rank in {"plain BM25": plain_bm25(routes), "playbind": ours(routes)}.items():
            ranked = [(label, rank(request)) for request, label in data["test"]]
            shares = (statistics.mean(label in names[:top] for label, names in ranked) for top in (1, 3, 10))
            cells = " | ".join(f"{share:.1%}" for share in shares)
            print(f"| {file.stem} | {len(routes)} | {len(ranked):,} | {title} | {cells} |")


def speed():
    """Words are drawn from content/ as often as they occur there, so common ones match most activities."""
    texts = (path.read_text(encoding="utf-8") for path in sorted((CHECKOUT / "content").rglob("*.md")))
    words, choose = re.findall(r"[A-Za-z]+", " ".join(texts)), random.Random(0)

    def text(length):
        return " ".join(choose.choices(words, k=length))

    routes = [
        Route(
            name=f"job-{number}",
            description=text(40),
            path="",
            choose_for=tuple(text(10) for _ in range(5)),
            applies_to=(f"packages/p{number}/**",) * (number % 4 == 0),
        )
        for number in range(ACTIVITIES)
    ]
    start = clock()
    index = ActivityIndex(routes)
    print(f"\nIndexing {ACTIVITIES:,} activities took {(clock() - start) * 1000:.0f} ms of CPU.\n")
    print("| Warm search | Median | 95th percentile |\n|---|--:|--:|")
    paths = [f"packages/p{number}/src/main.py" for number in range(3)]
    cases = {"12 words": (12, []), "12 words and 3 paths": (12, paths), "100 words": (100, [])}
    slowest = 0
    for title, (length, given) in cases.items():
        times = []
        for request in [text(length) for _ in range(200)]:
            start = clock()
            index.search(request, Paths(tuple(given)), limit=10)
            times.append((clock() - start) * 1000)
        slow = statistics.quantiles(times, n=20)[-1]
        slowest = max(slowest, slow)
        print(f"| {title} | {statistics.median(times):.1f} ms | {slow:.1f} ms |")
    return slowest


def main():
    print("## Routing\n")
    if files := [*map(Path, sys.argv[1:])] or sorted(CORPUS.with_name("routing").glob("*.json")):
        quality(files)
    if speed() >= LIMIT_MS:
        sys.exit(f"a warm search took {LIMIT_MS} ms or more")


if __name__ == "__main__":
    main()
