"""One page of the reply to one call, given what the conversation holds. No input or output happens here."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from playbind.base.diagnostics import PlaybindError
from playbind.base.fingerprint import digest
from playbind.deliver import notices
from playbind.deliver.memory import Memory, Offered, Plan, apply, fingerprint, plan_for
from playbind.deliver.select import CACHED_PASSAGES, Passage, Selection
from playbind.deliver.text import (
    as_text,
    body,
    closing_notes,
    heading_line,
    join,
    nothing,
    omissions,
    passage_text,
    trimmed,
)
from playbind.deliver.tokens import estimate_tokens

DEFAULT_REPLY_LIMIT = 38_000

# The plan's number, the offset of the page, and a check of all that came before it. The check cannot be
# guessed, so to present a cursor proves that the page before it arrived.
_CURSOR = re.compile(r"([0-9]{1,9})-([0-9]{1,12})-[0-9a-f]{10}")
_LONGEST_CURSOR = "0" * 33
_SMALLEST_PAGE = 500


class ReplyText(NamedTuple):
    """A whole reply in UTF-8. Every offset counts bytes."""

    data: bytes
    starts: Sequence[int]  # of each passage, then of each note
    passages: Sequence[Passage]


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call. The guard reads `conversation`, `context_was_reset` and `cursor` from its `arguments`."""

    arguments: Mapping[str, Any]  # as the caller would type them: the `more:` line repeats them
    selection: Selection
    trailer: str = ""  # ends the last page, and is never skipped
    kind: str = "activity"  # with `names`, what the statistics count
    names: Sequence[str] = ()
    limit: int | None = None  # bytes; by default the project's setting
    client_key: str | None = None  # names the conversation, whatever the arguments say
    issue_handles: bool = False  # `conversation` counts only if the guard itself gave it out
    offered: Offered | None = None  # what the bundles hold now; without it, nothing is withdrawn
    loaded: Callable[[], Selection] | None = None  # what a new conversation has from the tool's own files
    # A hook's call. It gets only the documents that are new, or no text; and an error if the store fails.
    unasked: bool = False
    session: str = ""  # the agent tool's id for a hook's session

    @property
    def reset(self) -> bool:
        return bool(self.arguments.get("context_was_reset"))

    @property
    def cursor(self) -> str:
        return str(self.arguments.get("cursor") or "").strip()


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    more: dict[str, Any] | None = None  # the arguments of the next call, until the last page
    documents: tuple[str, ...] = ()  # the ids that the reply sends, on any of its pages
    skipped: tuple[str, ...] = ()  # the ids of which it skips all or part
    handle: str | None = None
    first_page: bool = True
    # Estimates for the whole reply, given on its first page.
    sent_tokens: int = 0
    spared_tokens: int = 0


@dataclass(frozen=True)
class Pager:
    request: Request
    precedence: Sequence[str]
    limit: int
    conversation: str = ""  # binds the cursors
    handle: str | None = None
    memory: Memory | None = None  # None without a store: nothing is skipped

    def first_page(self) -> Reply:
        selection = self.request.selection
        if self.memory and self.request.reset:
            self.memory.reset()
        plan = self._start(self.memory) if self.memory else plan_for(selection)
        if self.request.unasked:
            plan.untold = ()
        return self._page(plan, *self._lay_out(plan), offset=0)

    def notice(self, text: str) -> Reply:
        """A reply that sends no document."""
        skipped = tuple(dict.fromkeys(passage.id for passage in self.request.selection.passages))
        text = join([text, *self._ending()])
        return Reply(text=text, skipped=skipped, handle=self.handle, sent_tokens=estimate_tokens(text))

    def _start(self, memory: Memory) -> Plan:
        try:
            return memory.start(self.request.selection, self.request.offered)
        except PlaybindError:
            # Another bundle of this conversation cannot be read, so what it holds may still apply.
            return memory.start(self.request.selection)

    def later_page(self) -> Reply | None:
        """None unless the cursor continues this very text in this conversation."""
        cursor = _CURSOR.fullmatch(self.request.cursor)
        if not cursor or self.request.reset:
            return None
        number, offset = int(cursor[1]), int(cursor[2])
        plan = self.memory.plans.get(str(number)) if self.memory else plan_for(self.request.selection)
        if plan is None or plan.selection != fingerprint(self.request.selection):
            return None
        whole, reply = self._lay_out(plan)
        if self._cursor(number, plan, whole, offset) != self.request.cursor:
            return None
        return self._page(
            plan, whole, replace(reply, first_page=False, sent_tokens=0, spared_tokens=0), offset
        )

    def _lay_out(self, plan: Plan) -> tuple[ReplyText, Reply]:
        """The whole reply, and what is true of each of its pages."""
        selection = self.request.selection
        sent, skipped = apply(plan, selection)
        documents = dict.fromkeys(passage.id for passage in sent)
        notes = [notices.withdrawn(plan.withdrawn_names)] if plan.withdrawn_names else []
        if self.request.unasked:
            if sent:
                notes += closing_notes(Selection(selection.passages), self.precedence)
        elif skipped and not sent and not notes:
            untold = set(plan.untold)
            other_files = tuple(globs for globs in selection.other_files if not untold.isdisjoint(globs))
            news = replace(selection, other_files=other_files, other_tools=(), other_moments=())
            notes = [notices.REPEAT, *omissions(news)]
        else:
            if skipped:
                notes.append(notices.skipped(_skipped_names(skipped, documents)))
            notes += closing_notes(selection, self.precedence)
            if not selection.passages and not notes and not self.request.trailer:
                notes = [nothing(selection)]
        notes += self._ending()
        return lay_out(sent, notes), Reply(
            text="",
            documents=tuple(documents),
            skipped=tuple(dict.fromkeys(passage.id for passage in skipped)),
            handle=self.handle,
            sent_tokens=sum(map(_tokens, sent)) + estimate_tokens(join(notes)),
            spared_tokens=sum(map(_tokens, skipped)),
        )

    def _page(self, plan: Plan, whole: ReplyText, reply: Reply, offset: int) -> Reply:
        footer = len(self._footer(self._next_arguments(_LONGEST_CURSOR), offset).encode()) + len("\n\n")
        if len(whole.data) > self.limit and self.limit - footer < _SMALLEST_PAGE:
            raise PlaybindError(
                "arguments-too-long",
                f"the arguments leave no room for instructions in a reply of {self.limit:,} bytes",
                "name fewer paths, or none; of an edit or a failure, give only the lines that matter",
            )
        text, end = cut_page(whole, offset, self.limit, footer)
        if end is None:
            if self.memory:
                self.memory.finish(self.request.selection, plan)
            return replace(reply, text=text)
        number = self.memory.keep(plan) if self.memory else 0
        more = self._next_arguments(self._cursor(number, plan, whole, end))
        return replace(reply, text=join(filter(None, [text, self._footer(more, offset)])), more=more)

    def _cursor(self, number: int, plan: Plan, whole: ReplyText, offset: int) -> str:
        before = f"{self.conversation} {number} {offset} {plan.selection} ".encode() + whole.data[:offset]
        return f"{number}-{offset}-{digest(before)[:10]}"

    def _next_arguments(self, cursor: str) -> dict[str, Any]:
        arguments = {
            key: value for key, value in self.request.arguments.items() if key != "context_was_reset"
        }
        return arguments | ({"conversation": self.handle} if self.handle else {}) | {"cursor": cursor}

    def _footer(self, arguments: Mapping[str, Any], offset: int) -> str:
        if self.request.unasked:  # the hook keeps the cursor, and sends the next page itself
            return ""
        notes = [*self._handle_line(), notices.more(arguments)]
        if self.request.cursor and not offset:
            # Unexplained, the same page again looks like a loop, and an agent may give up.
            notes.insert(0, notices.RESET_WITH_CURSOR if self.request.reset else notices.STALE_CURSOR)
        return join(notes)

    def _ending(self) -> list[str]:
        return [*self._handle_line(), *filter(None, [self.request.trailer])]

    def _handle_line(self) -> list[str]:
        return [notices.handle_line(self.handle)] if self.handle else []


def _skipped_names(skipped: Iterable[Passage], sent_ids: Container[str]) -> list[str]:
    names = []
    for passage in skipped:
        names.append(f"{passage.source} (some sections)" if passage.id in sent_ids else passage.source)
    return list(dict.fromkeys(names))


@lru_cache(maxsize=CACHED_PASSAGES)
def _tokens(passage: Passage) -> int:
    return estimate_tokens(passage_text(passage))


def is_unguarded(cursor: str) -> bool:
    """Whether a cursor was made while the store was out of order."""
    return cursor.startswith("0-")


def lay_out(passages: Sequence[Passage], notes: Iterable[str]) -> ReplyText:
    """The same text as `text.join` gives for these passages and notes."""
    texts = [*map(_encoded, passages), *map(_encode, notes)]
    starts = [0, *accumulate(len(text) + 1 for text in texts)][:-1]
    return ReplyText(b"\n".join(texts), starts, passages)


@lru_cache(maxsize=CACHED_PASSAGES)
def _encoded(passage: Passage) -> bytes:
    return _encode(passage_text(passage))


def _encode(text: str) -> bytes:
    return trimmed(text).encode("utf-8", "backslashreplace")


def cut_page(reply: ReplyText, start: int, limit: int, footer: int) -> tuple[str, int | None]:
    """The page at `start`, and where the next begins, if any does. Then `footer` bytes are left free."""
    head = _resumed_heading(reply, start)
    if len(head) > (limit - footer) // 2:
        head = b""
    available = limit - len(head) - _is_inside_line(reply, start)
    if len(reply.data) - start <= available:
        return head.decode() + _page_text(reply, start, len(reply.data)), None
    end = _best_end(reply, start, start + available - footer - 1)
    return head.decode() + _page_text(reply, start, end), end


def _is_inside_line(reply: ReplyText, offset: int) -> bool:
    return offset > 0 and reply.data[offset - 1 : offset] != b"\n"


def _page_text(reply: ReplyText, start: int, end: int) -> str:
    """A piece of a long line is a line of its page, and could pass for a control line, at a byte's cost."""
    lines = reply.data[start:end].decode().splitlines(keepends=True)
    for index, offset in ((0, start), (-1, end)):
        if _is_inside_line(reply, offset):
            lines[index] = as_text(lines[index])
    return "".join(lines)


def _resumed_heading(reply: ReplyText, start: int) -> bytes:
    index = bisect_right(reply.starts, start) - 1
    if not 0 <= index < len(reply.passages) or reply.starts[index] == start:
        return b""
    return f"{heading_line(replace(reply.passages[index], continued=True, replaces=None))}\n\n".encode()


def _block_ends(passage: Passage) -> list[int]:
    """Where a page may end within a passage, from its start. A heading stays with what follows it."""
    texts = [f"{heading_line(passage)}\n\n", *body(passage)]
    headings = {texts[0], *(part.texts[0] for part in passage.parts if part.slug is not None and part.texts)}
    ends, size = accumulate(len(text.encode()) for text in texts), len(_encoded(passage))
    return [end for text, end in zip(texts, ends, strict=True) if text not in headings and end < size]


def _best_end(reply: ReplyText, start: int, most: int) -> int:
    """After a block, else a line, else a word, else a character."""
    index = bisect_right(reply.starts, most) - 1
    inner = _block_ends(reply.passages[index]) if index < len(reply.passages) else []
    ends = [reply.starts[index] + end for end in (0, *inner)]
    fitting = [end for end in ends if start < end <= most]
    if fitting:
        return fitting[-1]
    for separator in (b"\n", b" "):
        offset = reply.data.rfind(separator, (start + most) // 2, most)
        if offset >= 0:
            return offset + 1
    while reply.data[most] & 0xC0 == 0x80:
        most -= 1
    return most
