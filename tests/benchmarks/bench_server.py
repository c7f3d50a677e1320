"""The real server on content/'s bundles: the time of a call, many conversations at once, and tokens."""

import json
import os
import platform
import random
import shutil
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

import anyio
import pytest
from mcp import Client

from playbind.deliver.select import split_reference
from playbind.deliver.tokens import estimate_tokens
from support.mcp_client import REVISIONS, handle_in, more_in, over_http, over_stdio
from support.postgres import postgres_server
from support.project import CHECKOUT, Project

WARM_UP, CALLS, TARGET_MS = 50, 500, 5
CONVERSATIONS, CALLS_EACH = 100, 5


def main():
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores; Python {sys.version.split()[0]}."
    )
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve() / "project")
        shutil.copytree(CHECKOUT / "dist", project.root / "dist")
        warm_calls(project)
        problems = crowds(project)
        tokens(project)
    sys.exit(f"{problems} replies failed or were wrong" if problems else 0)


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else cell for cell in row)} |", flush=True)


def percentiles(seconds):
    return f"{median(seconds) * 1000:,.1f}", f"{quantiles(seconds, n=20)[-1] * 1000:,.1f}"


def warm_calls(project):
    playbook = project.playbook()
    name = max((route.name for route in playbook.activities), key=lambda name: playbook.bundle(name).tokens)

    async def timed(client, arguments):
        seconds = []
        for _ in range(WARM_UP + CALLS):
            started = time.perf_counter()
            result = await client.call_tool("getInstructions", arguments)
            seconds.append(time.perf_counter() - started)
            assert result.content[0].text.startswith("Nothing new" if "conversation" in arguments else "===")
        return seconds[WARM_UP:]

    rows = []
    for revision in REVISIONS:
        with over_stdio(project, revision=revision) as agent:
            repeat = {"conversation": handle_in(agent.ask(name))}
            for case, others in (("new conversation", {}), ("repeat", repeat)):
                seconds = agent.portal.call(timed, agent.client, {"activities": [name], **others})
                verdict = "met" if median(seconds) * 1000 < TARGET_MS else "MISSED"
                rows.append([revision, case, *percentiles(seconds), verdict])
    title = f"A warm call on stdio: {CALLS} for the largest activity, `{name}`, timed in the client"
    table(title, ["revision", "call", "median, ms", "95th percentile, ms", f"under {TARGET_MS} ms"], rows)


def crowds(project):
    """Each reply must equal what the same calls get when their conversation is alone."""
    playbook, dice = project.playbook(), random.Random(0)
    names = [route.name for route in playbook.activities]
    scripts = [
        [
            (name, playbook.instructions(name, conversation=str(number)))
            for name in dice.choices(names, k=CALLS_EACH)
        ]
        for number in range(CONVERSATIONS)
    ]
    with over_http(project) as server:
        rows = [["SQLite", 1, *anyio.run(crowd, [server.url], scripts)]]
    with ExitStack() as stack:
        try:
            store = f"{stack.enter_context(postgres_server())}/postgres"
        except pytest.skip.Exception as reason:
            print(f"\n**PostgreSQL was not measured:** {reason}")
        else:
            urls = [stack.enter_context(over_http(project, "--store", store)).url for _ in range(2)]
            rows.append(["PostgreSQL", 2, *anyio.run(crowd, urls, scripts)])
    header = [
        "store",
        "replicas",
        "calls",
        "errors",
        "wrong replies",
        "calls a second",
        "median, ms",
        "95th, ms",
    ]
    table(
        f"{CONVERSATIONS} conversations at once over HTTP, with the clients on the same machine", header, rows
    )
    return sum(row[3] + row[4] for row in rows)


async def crowd(urls, scripts):
    seconds, errors, wrong, handles = [], [], [], set()

    async def converse(clients, script):
        handle = None
        for turn, (name, expected) in enumerate(script):
            started = time.perf_counter()
            try:
                arguments = {"activities": [name], "conversation": handle}
                text = (
                    (await clients[turn % len(clients)].call_tool("getInstructions", arguments))
                    .content[0]
                    .text
                )
                given = handle_in(text)
            except Exception as fault:
                errors.append(fault)
                continue
            seconds.append(time.perf_counter() - started)
            if text.rpartition("\n\n")[0] + "\n" != expected or (
                given != handle if handle else given in handles
            ):
                wrong.append(text)
            handles.add(handle := given)

    async with AsyncExitStack() as stack:
        modes = cycle(REVISIONS.values())
        connections = [
            [
                await stack.enter_async_context(Client(url, mode=mode, validate_tool_results=False))
                for url in urls
            ]
            for _, mode in zip(scripts, modes, strict=False)
        ]
        started = time.perf_counter()
        async with anyio.create_task_group() as tasks:
            for clients, script in zip(connections, scripts, strict=True):
                tasks.start_soon(converse, clients, script)
        rate = round(len(seconds) / (time.perf_counter() - started))
    return len(seconds) + len(errors), len(errors), len(wrong), rate, *percentiles(seconds)


def tokens(project):
    """Both rivals are at their best: no file is missed or read twice, and a call itself costs nothing."""
    playbook = project.playbook()
    bundles = {route.name: playbook.bundle(route.name) for route in playbook.activities}
    sizes = {
        document.source: estimate_tokens((CHECKOUT / document.source).read_text("utf-8"))
        for bundle in bundles.values()
        for document in bundle.documents
    }
    index = "".join(f"- {bundle.documents[-1].source}: {bundle.description}\n" for bundle in bundles.values())
    rows = []
    with over_stdio(project) as agent:
        tool = agent.list_tools().tools[0]
        for name, bundle in bundles.items():
            pages = [agent.ask(name)]
            while more := more_in(pages[-1]):
                pages.append(agent.call(tool.name, more))
            narrow = agent.ask(name, paths=["src/app.py"])
            files = {document.source for document in bundle.documents}
            here = [len(pages), estimate_tokens("".join(pages)), estimate_tokens(narrow)]
            links = [len(files), rounds(bundle), sum(sizes[file] for file in files)]
            rows.append([name, *here, *links, sum(sizes.values())])
    header = ["activity", "playbind: calls", "tokens", "tokens, given a Python file"]
    header += ["links: calls", "turns, if read in parallel", "tokens", "everything: tokens"]
    table("Calls and estimated tokens for each activity", header, rows)
    definition = estimate_tokens(tool.description + json.dumps(tool.input_schema))
    print(
        f"\nIn every conversation playbind's tool also takes {definition:,} tokens, and an index of links "
        f"{estimate_tokens(index):,}. Everything is the {len(sizes)} files that some activity needs."
    )


def rounds(bundle):
    """How many turns it takes to follow the requirements, reading all the known files in each."""
    documents = {document.id: document for document in bundle.documents}
    known = {bundle.documents[-1].id, *(id for id, document in documents.items() if document.always)}
    read, count = set(), 0
    while unread := known - read:
        read, count = read | unread, count + 1
        known |= {split_reference(one, documents)[0] for id in unread for one in bundle.requires.get(id, ())}
    return count


if __name__ == "__main__":
    main()
