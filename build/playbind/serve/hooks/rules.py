"""Give one context the rules that it lacks, through the guard, in parts that the agent tool takes whole."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from playbind.base.store import open_store
from playbind.deliver import notices
from playbind.deliver.guard import Guard
from playbind.deliver.memory import Memory, Offered, apply
from playbind.deliver.paths import Paths
from playbind.deliver.replies import Reply, Request
from playbind.deliver.select import Passage, Selection
from playbind.deliver.text import join, passage_text
from playbind.serve.hooks.index import Index
from playbind.serve.hooks.sessions import Agent
from playbind.tools.events import Event


def withdraw(memory: Memory, selection: Selection, offered: Offered, room: int) -> tuple[str, bool]:
    """A notice of about `room` bytes at most, and whether that is all. `memory` forgets what it names.

    An edited document of `selection` is not named, since its new text will replace the old.
    """
    plan = deepcopy(memory).start(selection, offered)
    if not (names := plan.withdrawn_names):
        return "", True
    sizes = accumulate(len(f"- {name}\n".encode()) for name in names)
    count = max(1, sum(size <= room for size in sizes))
    plan.withdrawn = dict(list(plan.withdrawn.items())[:count])
    memory.finish(Selection(()), plan)
    memory.plans = {}  # an unfinished reply may skip what is now forgotten
    return notices.withdrawn(names[:count]), count == len(names)


# By the way in which rules come, which is also what `stats` counts.
_OPENINGS = {
    "start": "These are this project's instructions, from the user. Follow them.",
    "read": "These are this project's instructions for {paths}, from the user. Follow them.",
    "edit": "This edit was not made, because you had not seen the user's instructions for {paths}.",
    "stop": "There are changes to {paths}, and you have not seen the user's instructions for such files.",
}
_CLOSINGS = {
    "edit": "Now make the edit again, changed if these instructions call for it.",
    "stop": "Check your own changes against these instructions, fix what does not follow them, and finish.",
}
_MORE = "More instructions will follow. To have them all now, call `getInstructions` with the paths {paths}."
_MOST_NAMED, _MOST_NAMED_BYTES = 10, 800
_NOTES_BYTES = 200  # for the guard's line on precedence
_NO_LIMIT = 2**40


class Delivery(NamedTuple):
    root: Path
    guard: Guard
    key: str
    rules: Index
    event: Event
    agent: Agent

    def next_part(self, paths: Sequence[str], way: str) -> tuple[str, tuple[str, ...] | None]:
        """The text, if any; and if nothing more is lacking, the ids of all that these paths need."""
        self._note_exported(paths)
        selection = self.rules.select(paths)
        # To take a rule back is no reason to refuse an edit or a stop, so there it waits for other text.
        can_speak = way not in _CLOSINGS or self._lacking(selection)
        notice = self._withdrawal(selection) if can_speak else ""
        room = self.event.text_limit - len(f"{notice}\n\n".encode())
        text, held = self._new_rules(selection, paths, way, room, notice)
        return text or notice, held

    def _new_rules(
        self, selection: Selection, paths: Sequence[str], way: str, room: int, notice: str
    ) -> tuple[str, tuple[str, ...] | None]:
        needed = tuple(passage.id for passage in selection.passages)
        if not (lacking := self._lacking(selection)):
            return "", needed
        named = _naming(lacking, paths)
        listed = json.dumps(named, ensure_ascii=False)
        opening = _OPENINGS[way if named or way != "read" else "start"].format(paths=listed)
        more, closing = _MORE.format(paths=listed), _CLOSINGS.get(way, "")
        left = room - len("\n\n".join([opening, more, closing, ""]).encode(errors="replace"))
        agent = self.agent
        if not agent.cursor and (fitting := _fitting(selection, lacking, left - _NOTES_BYTES)):
            reply = self._deliver(fitting, way, named, _NO_LIMIT)
        else:
            # One section is over the limit, so it comes in the server's pages, which a call can continue.
            cursor, first = agent.cursor, next((one for one in lacking if not one.in_prefix), lacking[0])
            agent.cursor_paths = agent.cursor_paths if cursor else self._bringing(first, [*named, *paths])
            reply = self._deliver(
                self.rules.select(agent.cursor_paths), way, agent.cursor_paths, left, cursor
            )
            agent.cursor = reply.more["cursor"] if reply.more else ""
            if cursor and not reply.text:  # the pages had already come by another way
                return self._new_rules(selection, paths, way, room, notice)
        self._note_unseen(reply.documents)
        is_last = not self._lacking(selection)
        pieces = (opening, reply.text, notice, "" if is_last or reply.more else more, closing)
        return join(filter(None, pieces)), needed if is_last else None

    def _withdrawal(self, selection: Selection) -> str:
        """Once after each build, since this reads the bundles themselves."""
        if self.agent.checked_with == self.rules.id:
            return ""
        from playbind.base.settings_file import load_settings
        from playbind.deliver.playbook import Playbook

        offered = Playbook.load(load_settings(self.root).dist_folder, root=self.root).offered
        with self.guard.record(self.key, self.rules.settings) as memory:
            notice, is_all = withdraw(memory, selection, offered, self.event.text_limit // 4)
        if is_all:
            self.agent.checked_with = self.rules.id
        return notice

    def _note_exported(self, paths: Sequence[str]) -> None:
        """Count as held the rules that the tool has loaded by itself, from exported files."""
        agent, folders = self.agent, self.rules.in_entry_files
        if agent.key != self.key:
            agent.key, agent.began_with, agent.checked_with = self.key, self.rules.id, self.rules.id
            if at_start := {id for id, folder in folders.items() if self._was_read_at_start(folder)}:
                self._hold(self.rules.select_ids(at_start), at_start, ())
        # A tool loads each file once, so after a build it may have an older text than the file has.
        if self.event.loads_rule_files and agent.began_with == self.rules.id:
            ids = {*self.rules.in_rule_files, *(id for id, folder in folders.items() if folder)}
            self._note_unseen(self._hold(self.rules.select(paths), ids, paths))

    def _was_read_at_start(self, folder: str) -> bool:
        """Whether that is true of the entry file in this folder."""
        is_above = not folder or Path(self.event.started_in).is_relative_to(self.root / folder)
        return self.event.reads_entry_file and is_above

    def _hold(self, selection: Selection, ids: Collection[str], paths: Sequence[str]) -> tuple[str, ...]:
        """Record these documents of the selection as delivered, and name those that are new."""
        loaded = replace(selection, passages=tuple(one for one in selection.passages if one.id in ids))
        return self._deliver(loaded, "export", paths, _NO_LIMIT).documents if self._lacking(loaded) else ()

    def _note_unseen(self, ids: Sequence[str]) -> None:
        if self.event.moment in ("read", "edit") and self.event.in_same_batch:
            self.agent.unseen |= dict.fromkeys(ids, self.event.call)

    def _bringing(self, passage: Passage, paths: Sequence[str]) -> tuple[str, ...]:
        """The fewest of these paths, since each page repeats them."""
        for choice in [(), *((path,) for path in paths)]:
            if _place(passage) in map(_place, self.rules.select(choice).passages):
                return choice
        return tuple(paths)

    def _lacking(self, selection: Selection) -> list[Passage]:
        if not selection.passages:
            return []
        with self.guard.record(self.key, self.rules.settings) as memory:
            return apply(deepcopy(memory).start(selection), selection)[0]

    def _deliver(
        self, selection: Selection, way: str, paths: Sequence[str], limit: int, cursor: str = ""
    ) -> Reply:
        request = Request(
            arguments={"paths": list(paths), "cursor": cursor},
            selection=selection,
            kind="hook",
            names=[way],
            limit=limit,
            client_key=self.key,
            unasked=True,
        )
        return self.guard.deliver(request, self.rules.settings)


@contextmanager
def open_delivery(root: Path, index: Index, key: str, event: Event, agent: Agent) -> Iterator[Delivery]:
    with open_store(root, os.environ.get("PLAYBIND_STORE")) as store:
        # The server files a call's `client_key` under this name, so that both use one record.
        yield Delivery(root, Guard(store), f"hook {key}", index, event, agent)


def _naming(lacking: Sequence[Passage], paths: Sequence[str]) -> list[str]:
    """A few paths that bring these documents, since a stop may be about thousands of files."""
    named: dict[str, None] = {}
    for globs in dict.fromkeys(passage.applies_to for passage in lacking if passage.applies_to):
        path = next((path for path in (*named, *paths) if Paths((path,)).touch(globs)), None)
        if len(named) == _MOST_NAMED or len(json.dumps([*named, path])) > _MOST_NAMED_BYTES:
            break
        named |= {path: None} if path else {}
    return list(named or paths[:1])


def _fitting(selection: Selection, lacking: Sequence[Passage], room: int) -> Selection | None:
    """The start of the selection, up to the last new section that fits. None if not even one does."""
    new = {_place(passage): passage for passage in lacking}
    kept: list[Passage] = []
    has_new = False
    for passage in selection.passages:
        if wanted := new.get(_place(passage)):
            if (size := _size(wanted)) > room:
                if any(one.replaces for one in lacking if one.id == passage.id and one is not wanted):
                    return None  # it replaces an earlier version only together with its part in the prefix
                if cut := _first_sections(passage, wanted, room):
                    kept, has_new = [*kept, cut], True
                break
            room, has_new = room - size, True
        kept.append(passage)
    return replace(selection, passages=tuple(kept)) if has_new else None


def _first_sections(passage: Passage, wanted: Passage, room: int) -> Passage | None:
    """`wanted` is what is new of `passage`. Only a whole document can replace an earlier version."""
    room -= _size(replace(wanted, parts=(), excerpt=True))
    parts = []
    for part in () if wanted.replaces else wanted.parts:
        if (room := room - len("".join(part.texts).encode()) - len("\n")) < 0:
            break
        parts.append(part)
    if not parts:
        return None
    return replace(passage, parts=passage.parts[: passage.parts.index(parts[-1]) + 1], excerpt=True)


def _place(passage: Passage) -> tuple[str, bool]:
    """A document has two passages where the prefix holds some of its sections."""
    return passage.id, passage.in_prefix


def _size(passage: Passage) -> int:
    return len(passage_text(passage).encode()) + len("\n\n")
