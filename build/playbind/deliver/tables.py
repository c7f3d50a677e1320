"""The guard's tables: what each conversation holds, and a log of what was sent to it and refused.

They hold no prompt, command, path or file text. A hook that only refuses a call loads nothing but this.
"""

from typing import NamedTuple

from playbind.base.fingerprint import digest
from playbind.base.store import Component, Sql

DAY = 24 * 60 * 60
STATISTICS_DAYS = 90

GUARD = Component(
    "guard",
    [
        [
            """CREATE TABLE guard_conversations (
                project TEXT NOT NULL,
                conversation TEXT NOT NULL,
                used_at DOUBLE PRECISION NOT NULL,
                memory TEXT NOT NULL,
                PRIMARY KEY (project, conversation)
            )""",
            "CREATE INDEX guard_conversations_by_age ON guard_conversations (project, used_at)",
            """CREATE TABLE guard_replies (
                project TEXT NOT NULL,
                conversation TEXT NOT NULL,
                sent_at DOUBLE PRECISION NOT NULL,
                kind TEXT NOT NULL,
                names TEXT NOT NULL,
                outcome TEXT NOT NULL,
                tokens_sent BIGINT NOT NULL,
                tokens_spared BIGINT NOT NULL
            )""",
            "CREATE INDEX guard_replies_by_age ON guard_replies (project, sent_at)",
        ],
        # The ids that a reply sent, one on each line.
        ["ALTER TABLE guard_replies ADD COLUMN documents TEXT NOT NULL DEFAULT ''"],
        # For hooks: a digest of the agent tool's session, which may have several conversations.
        ["ALTER TABLE guard_replies ADD COLUMN session TEXT NOT NULL DEFAULT ''"],
    ],
)


class LogEntry(NamedTuple):
    """A row of guard_replies."""

    conversation: str
    sent_at: float
    kind: str  # "activity", "task", "hook" or "check"
    names: str  # with spaces between: what was asked for; or a hook's moment, and then a check's kind
    outcome: str
    documents: str
    session: str
    tokens_sent: int = 0
    tokens_spared: int = 0


_COLUMNS = ", ".join(LogEntry._fields)


def stored_name(kind: str, name: str) -> str:
    """A digest, so that to read the store does not reveal a handle or a key."""
    return digest(f"{kind}\0{name}".encode("utf-8", "surrogatepass"))[:24]


def log_reply(sql: Sql, project: str, entry: LogEntry) -> None:
    sql(f"INSERT INTO guard_replies (project, {_COLUMNS}) VALUES (?{', ?' * len(entry)})", project, *entry)


def expire_log(sql: Sql, project: str, now: float) -> None:
    sql("DELETE FROM guard_replies WHERE project = ? AND sent_at < ?", project, now - STATISTICS_DAYS * DAY)


def read_log(sql: Sql, project: str, since: float) -> list[LogEntry]:
    query = f"SELECT {_COLUMNS} FROM guard_replies WHERE project = ? AND sent_at >= ? ORDER BY sent_at"
    return list(map(LogEntry._make, sql(query, project, since)))
