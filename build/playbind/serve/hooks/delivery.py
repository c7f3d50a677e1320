"""Give one context the rules that it lacks, through the guard, in parts that the agent tool takes whole."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from playbind.base.globs import FileIndex
from playbind.deliver import notices
from playbind.deliver.guard import Guard
from playbind.deliver.memory import Memory, apply, fingerprint
from playbind.deliver.replies import Reply, Request
from playbind.deliver.select import Passage, Selection
from playbind.deliver.text import join, passage_text
from playbind.serve.hooks.hook import Hook
from playbind.serve.hooks.sessions import PREFIX, AgentContext, Need
from playbind.tools.loading import LoadedFile, ToolFiles

_OPENINGS = {
    "start": "These are this project's instructions, from the user. Follow them.",
    "read": "These are this project's instructions for {paths}, from the user. Follow them.",
    "failure": "These are this project's instructions for such a failure, from the user. Follow them.",
    "command": "This command was not run, because you had not seen the user's instructions for it.",
    "commit": "This commit was not made, because you had not seen the user's instructions for {paths}.",
    "edit": "This edit was not made, because you had not seen the user's instructions for {paths}.",
    "stop": "There are changes to {paths}, and you have not seen the user's instructions for such files.",
}
_CLOSINGS = {
    "command": "Now run the command again, changed if these instructions call for it.",
    "commit": "Check your own changes against these instructions, fix what does not follow them, and commit.",
    "edit": "Now make the edit again, changed if these instructions call for it.",
    "stop": "Check your own changes against these instructions, fix what does not follow them, and finish.",
}
_MORE = "More instructions will follow."
_ASK_FOR_MORE = " To have them now, call `getInstructions` with the paths {paths}."
_MOST_NAMED, _MOST_NAMED_BYTES = 10, 800
_NOTES_BYTES = 200  # for the guard's line on precedence
_NO_LIMIT = 2**40


class Delivery(NamedTuple):
    hook: Hook
    context: AgentContext
    need: Need

    def next_part(self, limit: int) -> str:
        """At most `limit` bytes. Once nothing is lacking, the context counts the references as held."""
        selection = self.hook.index.selection(self.need.references)
        self.note_loaded_files(selection)
        lacking = self._lacking(selection)
        # To withdraw a rule is no reason to refuse a call or a stop, so there it waits for other text.
        text = ""
        if lacking or self.need.moment not in _CLOSINGS:
            text = self._withdrawal(selection, limit // 4)
        if lacking:
            text = self._new_rules(selection, lacking, limit, text)
        if not lacking or not self._lacking(selection):
            self.context.held = tuple(dict.fromkeys([*self.context.held, PREFIX, *self.need.references]))
        return text

    def note_loaded_files(self, selection: Selection) -> None:
        hook, event = self.hook, self.hook.event
        files = ToolFiles(hook.tool, hook.root, event.started_in, self.context.began)
        if self.context.is_new:
            self.context.compared_with = hook.current.id
            if event.reads_entry_file:
                self._count_as_sent(files.at_start())
            self.context.is_new = False
        if event.loads_rule_files:
            globs = [passage.applies_to for passage in selection.passages if passage.applies_to]
            self._note_unread(selection, self._count_as_sent(files.at_read(hook.paths, globs)))

    def _count_as_sent(self, files: Iterable[LoadedFile]) -> list[str]:
        """Record what the files hold, and what they hold in an older version. Returns the new ids."""
        index, new_ids = self.hook.index, list[str]()
        for file in files:
            sources = file.documents.keys()
            ids = [index.ids[source] for source in sources & index.ids.keys()]
            selection = index.selection([*ids, *self.need.references])
            outdated = {passage.id: passage.source for passage in filter(file.is_stale, selection.passages)}
            if not self.hook.current.problems:  # else the file may have the only good text of a broken rule
                outdated |= {source: source for source in sorted(sources - index.ids.keys())}
            if outdated:
                self.context.compared_with = ""
                with self._memory() as memory:
                    memory.note_outdated(outdated)
            held = filter(None, map(file.held_part, selection.passages))
            selection = replace(selection, passages=tuple(held))
            if self._lacking(selection):
                new_ids += self._deliver(selection, "export").documents
        return new_ids

    def _withdrawal(self, selection: Selection, limit: int) -> str:
        """Once for each build, since this reads all of it. A document that is about to come is not named."""
        if self.context.compared_with == self.hook.current.id:
            return ""
        offered = self.hook.current.playbook().offered
        with self._memory() as memory:
            plan = deepcopy(memory).start(selection, offered)
            names = plan.withdrawn_names
            sizes = accumulate(len(f"- {name}\n".encode()) for name in names)
            count = max(1, sum(size <= limit for size in sizes))
            if names:
                memory.forget(dict(list(plan.withdrawn.items())[:count]))
                memory.plans = {}  # an unfinished reply may skip what is now forgotten
        if count >= len(names):
            self.context.compared_with = self.hook.current.id
        return notices.withdrawn(names[:count]) if names else ""

    def _new_rules(self, selection: Selection, lacking: Sequence[Passage], limit: int, notice: str) -> str:
        moment = self.need.moment
        paths = json.dumps(_paths_to_name(lacking, self.need.paths), ensure_ascii=False)
        opening, closing = _OPENINGS[moment].format(paths=paths), _CLOSINGS.get(moment, "")
        more = _MORE
        if moment not in ("command", "failure"):
            more += _ASK_FOR_MORE.format(paths=paths)
        limit -= len("\n\n".join([opening, notice, more, closing, ""]).encode(errors="replace"))
        reply = self._next_reply(selection, lacking, limit)
        self._note_unread(selection, reply.documents)
        self.hook.sent_ids.update(reply.documents)
        if not self._lacking(selection):
            more = ""
        return join(filter(None, [opening, reply.text, notice, more, closing]))

    def _next_reply(self, selection: Selection, lacking: Sequence[Passage], limit: int) -> Reply:
        """Whole sections. A document with a section that is over the limit comes in the guard's pages."""
        first = replace(selection, passages=_first_document(selection.passages, lacking[0]))
        cursor = self.context.cursors.pop(fingerprint(first), "")
        fitting = _fitting(selection, lacking, limit - _NOTES_BYTES)
        if fitting and not cursor:
            return self._deliver(fitting, self.need.moment)
        reply = self._deliver(first, self.need.moment, limit, cursor)
        if reply.more:
            self.context.cursors[fingerprint(first)] = reply.more["cursor"]
        return reply

    def _note_unread(self, selection: Selection, ids: Sequence[str]) -> None:
        """The model may have made more calls in the same reply, before it could read these documents."""
        event = self.hook.event
        if event.moment not in ("read", "edit", "command") or not event.in_same_batch:
            return
        for reference in self.need.references:
            if reference in ids or reference.rpartition("#")[0] in ids:
                self.context.unread[reference] = event.call
        if any(passage.in_prefix and passage.id in ids for passage in selection.passages):
            self.context.unread[PREFIX] = event.call

    def _lacking(self, selection: Selection) -> list[Passage]:
        if not selection.passages:
            return []
        with self._memory() as memory:
            return apply(deepcopy(memory).start(selection), selection)[0]

    def _deliver(self, selection: Selection, moment: str, limit: int = _NO_LIMIT, cursor: str = "") -> Reply:
        request = Request(
            arguments={"cursor": cursor},
            selection=selection,
            kind="hook",
            names=[moment],
            limit=limit,
            client_key=self.hook.guard_key,
            unasked=True,
            session=self.hook.event.session,
        )
        return Guard(self.hook.store).deliver(request, self.hook.index.settings)

    def _memory(self) -> AbstractContextManager[Memory]:
        return Guard(self.hook.store).record(self.hook.guard_key, self.hook.index.settings)


def _paths_to_name(lacking: Sequence[Passage], paths: Sequence[str]) -> list[str]:
    """A few paths that bring these documents, since a stop may be about thousands of files."""
    files, named = FileIndex(paths), list[str]()
    for globs in dict.fromkeys(passage.applies_to for passage in lacking if passage.applies_to):
        path = next(files.matching(globs), None)
        if len(named) == _MOST_NAMED or len(json.dumps([*named, path])) > _MOST_NAMED_BYTES:
            break
        if path and path not in named:
            named.append(path)
    return named or list(paths[:1])


def _first_document(passages: Sequence[Passage], first: Passage) -> tuple[Passage, ...]:
    """Both passages of a document if it replaces an earlier version, since only the whole can do that."""
    own = tuple(passage for passage in passages if passage.id == first.id)
    if first.in_prefix and not first.replaces:
        return own[:1]
    return own


def _fitting(selection: Selection, lacking: Sequence[Passage], limit: int) -> Selection | None:
    """The start of the selection, up to the last new section that fits. None if not even one does."""
    new = {(passage.id, passage.in_prefix): passage for passage in lacking}
    kept: list[Passage] = []
    has_new = False
    for passage in selection.passages:
        wanted = new.get((passage.id, passage.in_prefix))
        if wanted and _size(wanted) > limit:
            if any(other.replaces for other in lacking if other.id == passage.id and other is not wanted):
                return None  # it replaces an earlier version only together with its part in the prefix
            start = _first_sections(passage, wanted, limit)
            if start:
                kept.append(start)
                has_new = True
            break
        if wanted:
            limit -= _size(wanted)
            has_new = True
        kept.append(passage)
    return replace(selection, passages=tuple(kept)) if has_new else None


def _first_sections(passage: Passage, wanted: Passage, limit: int) -> Passage | None:
    """`wanted` is what is new of `passage`. Only a whole document can replace an earlier version."""
    limit -= _size(replace(wanted, parts=(), excerpt=True))
    sizes = accumulate(len("".join(part.texts).encode()) + len("\n") for part in wanted.parts)
    count = sum(size <= limit for size in sizes)
    if wanted.replaces or not count:
        return None
    end = passage.parts.index(wanted.parts[count - 1]) + 1
    return replace(passage, parts=passage.parts[:end], excerpt=True)


def _size(passage: Passage) -> int:
    return len(passage_text(passage).encode()) + len("\n\n")
