"""The guard against repeats, which MCP, the CLI and the Python API all call.

To withhold an instruction is far worse than to send it twice, so in any doubt everything is sent.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from playbind.base.diagnostics import PlaybindError
from playbind.base.store import Sql, Store, StoreError
from playbind.deliver import notices
from playbind.deliver.memory import MAX_RESETS, RESET_MINUTES, Memory
from playbind.deliver.replies import DEFAULT_REPLY_LIMIT, Pager, Reply, Request, is_unguarded
from playbind.deliver.tables import DAY, GUARD, LogEntry, expire_log, log_reply, stored_name
from playbind.format.bundle import RuntimeSettings

if TYPE_CHECKING:
    from logging import Logger

DEFAULT_CONVERSATION_DAYS = 7
_SWEEP_SECONDS = 3600
_MAX_DOUBTED = 100_000


class Guard:
    """Safe to call from many threads, and alongside other processes on the same store."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self._clock = clock
        self._next_sweep = 0.0
        self.error: str | None = None  # why the store failed, if it did when last used
        # Conversations that got a reply which the store missed. It may have been a reset or an edit.
        self._doubted: set[str] = set()

    def deliver(self, request: Request, settings: RuntimeSettings) -> Reply:
        """One page of `request.selection`, without what the conversation holds, and then the trailer."""
        limit = request.limit or settings.reply_limit or DEFAULT_REPLY_LIMIT
        name = str(request.arguments.get("conversation") or "").strip()
        pager = _in_conversation(Pager(request, settings.precedence, limit), name)
        # A reply begun without the store ends without it: a flickering store must not keep restarting it.
        reply = pager.later_page() if is_unguarded(request.cursor) else None
        if reply is None:
            try:
                return self._guarded(pager, settings)
            except StoreError as error:
                if request.unasked:
                    raise
                self._failed(error)
        if len(self._doubted) < _MAX_DOUBTED:
            self._doubted.add(pager.conversation)
        return reply or pager.later_page() or _with_new_handle(pager).first_page()

    @contextmanager
    def record(self, client_key: str, settings: RuntimeSettings) -> Iterator[Memory]:
        """One conversation's record, locked, and saved at the end of the block. It may raise StoreError."""
        project, now = self.store.scope(settings.project), self._clock()
        conversation = stored_name("key", client_key)
        with self.store.transaction(GUARD, lock=conversation) as sql:
            memory = _recall(sql, project, conversation, _oldest(settings, now)) or Memory()
            yield memory
            _save(sql, project, conversation, now, memory)

    def check(self) -> None:
        """Try the store now, so that a failure shows before the first call."""
        try:
            with self.store.transaction(GUARD):
                self.error = None
        except StoreError as error:
            self._failed(error)

    def _failed(self, error: StoreError) -> None:
        if self.error != str(error):
            _log().warning("sending instructions without the guard: %s", error)
        self.error = str(error)

    def _guarded(self, pager: Pager, settings: RuntimeSettings) -> Reply:
        project, now, request = self.store.scope(settings.project), self._clock(), pager.request
        oldest = _oldest(settings, now)
        self._sweep(project, now, oldest)
        given = pager.conversation
        with self.store.transaction(GUARD, lock=given) as sql:
            memory = _recall(sql, project, given, oldest)
            if memory is None:
                memory, pager = Memory(), _with_new_handle(pager)
                if request.loaded:
                    held = request.loaded()
                    memory.finish(held, memory.start(held))
            elif given in self._doubted:
                memory.doubt()
            pager = replace(pager, memory=memory)
            looping = request.reset and not memory.allow_reset(request.selection, now)
            if looping:
                reply = pager.notice(notices.loop(MAX_RESETS, RESET_MINUTES))
            else:
                reply = pager.later_page() or pager.first_page()
            _save(sql, project, pager.conversation, now, memory)
            if reply.first_page and reply.text:
                log_reply(sql, project, _log_entry(pager, reply, now))
        self._doubted.discard(given)
        self.error = None
        if looping:
            _log().warning("stopped a loop of resets in conversation %s", pager.conversation[:8])
        elif request.reset:
            _log().info("context was reset in conversation %s", pager.conversation[:8])
        return reply

    def _sweep(self, project: str, now: float, oldest: float) -> None:
        if now < self._next_sweep:
            return
        self._next_sweep = now + _SWEEP_SECONDS
        with self.store.transaction(GUARD, lock="sweep") as sql:
            sql("DELETE FROM guard_conversations WHERE project = ? AND used_at < ?", project, oldest)
            expire_log(sql, project, now)


def _log() -> "Logger":
    import logging  # a tenth of a hook's time, and seldom needed

    return logging.getLogger("playbind")


def _oldest(settings: RuntimeSettings, now: float) -> float:
    return now - (settings.conversation_days or DEFAULT_CONVERSATION_DAYS) * DAY


def _in_conversation(pager: Pager, name: str) -> Pager:
    """Keys, handles and callers' own ids are kept apart, so that none can pass for another."""
    if pager.request.client_key:
        return replace(pager, conversation=stored_name("key", pager.request.client_key))
    if pager.request.issue_handles:
        return replace(pager, conversation=stored_name("handle", name), handle=name)
    if not name:
        raise PlaybindError("no-conversation", "the conversation's id is empty", "give any name")
    return replace(pager, conversation=stored_name("own", name))


def _with_new_handle(pager: Pager) -> Pager:
    """A handle that the store cannot vouch for is replaced: two agents may have made up the same one."""
    return pager if pager.handle is None else _in_conversation(pager, os.urandom(8).hex())


def _recall(sql: Sql, project: str, conversation: str, oldest: float) -> Memory | None:
    rows = sql(
        "SELECT memory FROM guard_conversations WHERE project = ? AND conversation = ? AND used_at >= ?",
        *(project, conversation, oldest),
    )
    return Memory.from_json(rows[0][0]) if rows else None


def _save(sql: Sql, project: str, conversation: str, now: float, memory: Memory) -> None:
    sql(
        "INSERT INTO guard_conversations VALUES (?, ?, ?, ?) ON CONFLICT (project, conversation)"
        " DO UPDATE SET used_at = excluded.used_at, memory = excluded.memory",
        *(project, conversation, now, memory.to_json()),
    )


def _log_entry(pager: Pager, reply: Reply, now: float) -> LogEntry:
    request, outcome = pager.request, "sent"
    if reply.skipped and not reply.documents:
        outcome = "repeat"
    elif request.reset:
        outcome = "reset"
    names, documents = " ".join(dict.fromkeys(request.names)), "\n".join(reply.documents)
    session = request.session and stored_name("session", request.session)
    tokens = (reply.sent_tokens, reply.spared_tokens)
    return LogEntry(pager.conversation, now, request.kind, names, outcome, documents, session, *tokens)
