"""A built playbook, and the instructions that it gives."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from playbind.base.diagnostics import PlaybindError
from playbind.base.settings_file import inner_projects
from playbind.base.vocabulary import PLAYBOOK_FILE
from playbind.deliver.dist import Dist, read_file
from playbind.deliver.paths import Paths, read_paths, read_writable, spellings, without_paths
from playbind.deliver.select import ALWAYS, Context, Selection, select_text
from playbind.deliver.text import render
from playbind.format.bundle import Manifest

if TYPE_CHECKING:
    from playbind.deliver.guard import Guard
    from playbind.deliver.replies import Reply

StrPath = str | os.PathLike[str]


class Playbook(Dist):
    """The instructions for a call. It reads each bundle once, so load it again after a build."""

    @classmethod
    def load(
        cls, dist: StrPath = "dist", *, root: StrPath | None = None, store: str | None = None
    ) -> Playbook:
        """`root` is what absolute paths are made relative to; by default it is worked out from `dist`.

        `store` is a PostgreSQL URL for conversations, which by default are kept in the root's `.playbind/`.
        """
        folder = Path(dist).resolve()
        playbook = cls(folder, folder.parent, read_file(Manifest, folder, PLAYBOOK_FILE), store=store)
        steps = Path(playbook.settings.dist).parts
        if root is not None:
            playbook.root = Path(root).resolve()
        elif folder.parts[-len(steps) :] == steps:
            playbook.root = Path(*folder.parts[: -len(steps)])
        return playbook

    def instructions(
        self,
        activities: str | Iterable[str] | None = None,
        paths: Iterable[StrPath] | None = None,
        *,
        tool: str | None = None,
        command: str | None = None,
        edit: str | None = None,
        failure: str | None = None,
        conversation: str | None = None,
        context_was_reset: bool = False,
        cursor: str | None = None,
    ) -> str:
        """The Markdown that an agent receives for these activities, if any, and these paths.

        `command` is shell text about to run, `edit` is text about to be added to the paths, and `failure` is
        the output of a command that failed. Given a `conversation`, this is the text of `reply`.
        """
        if conversation is not None:
            return self.reply(
                activities,
                paths,
                tool=tool,
                command=command,
                edit=edit,
                failure=failure,
                conversation=conversation,
                context_was_reset=context_was_reset,
                cursor=cursor,
            ).text
        if cursor:
            raise PlaybindError("no-conversation", "a cursor belongs to a conversation", "name that too")
        selection = self.select(activities, paths, tool=tool, command=command, edit=edit, failure=failure)
        return render(selection, self.settings.precedence)

    def reply(
        self,
        activities: str | Iterable[str] | None = None,
        paths: Iterable[StrPath] | None = None,
        *,
        tool: str | None = None,
        command: str | None = None,
        edit: str | None = None,
        failure: str | None = None,
        conversation: str,
        context_was_reset: bool = False,
        cursor: str | None = None,
    ) -> Reply:
        """One page of what a conversation lacks. While it has `more`, go on with `reply(**page.more)`."""
        from playbind.deliver.replies import Request

        names, files = _listed(activities), _listed(paths)
        given: dict[str, object] = {
            "activities": names,
            "conversation": conversation,
            "paths": files,
            "tool": tool,
        }
        given |= {"command": command, "edit": edit, "failure": failure}
        given |= {"context_was_reset": context_was_reset, "cursor": cursor}
        request = Request(
            arguments={key: value for key, value in given.items() if value},
            selection=self.select(names, files, tool=tool, command=command, edit=edit, failure=failure),
            names=names,
            offered=self.offered,
        )
        return self._guard.deliver(request, self.settings)

    @cached_property
    def _guard(self) -> Guard:
        import weakref

        from playbind.base.store import open_store
        from playbind.deliver.guard import Guard

        store = open_store(self.root, self._store_url)
        store.scope(self.settings.project)  # wrong usage, which is not to be taken for an outage
        weakref.finalize(self, store.close)
        return Guard(store)

    def select(
        self,
        activities: str | Iterable[str] | None = None,
        paths: Iterable[StrPath] | None = None,
        *,
        tool: str | None = None,
        command: str | None = None,
        edit: str | None = None,
        failure: str | None = None,
        remote: bool = False,
    ) -> Selection:
        """With no activity, the `always` documents. `remote`: the agent's files may not be on this disk."""
        keys = [f"activity {name}" for name in _listed(activities)] or [ALWAYS]
        paths = _listed(paths)
        context = Context(paths=self.paths(paths, remote=remote), tool=tool).at(command, edit, failure)
        selection = select_text(self._one_build(keys), context, self._passages)
        if remote:
            return selection
        named = (spelling for path in paths for spelling in spellings(self.root, path))
        return replace(selection, inner_projects=tuple(inner_projects(self.root, self.settings.dist, named)))

    def paths(self, typed: Iterable[StrPath] | None, *, remote: bool = False) -> Paths | None:
        """What a call that names these paths touches, by the project's `scoped_rules`."""
        listed = _listed(typed)
        if not listed:
            return without_paths(self.settings.scoped_rules)
        return read_paths(
            self.root, listed, on_demand=self.settings.scoped_rules == "on-demand", remote=remote
        )

    def writable_paths(self, globs: Iterable[str]) -> Paths | None:
        """The same for a task, from its `writable`."""
        return read_writable(self.root, globs) if self.settings.scoped_rules == "on-demand" else None


def _listed(values: StrPath | Iterable[StrPath] | None) -> list[str]:
    several = [values] if isinstance(values, str | os.PathLike) else values or ()
    return list(dict.fromkeys(os.fspath(value) for value in several))
