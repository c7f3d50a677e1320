"""One editor's projects, and when their diagnostics are worked out."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.uris import to_fs_path

from playbind import __version__
from playbind.diagnostics import Diagnostic, PlaybindError
from playbind.editor.project import Project, find_root
from playbind.editor.publishing import Publisher
from playbind.editor.requests import Cursor
from playbind.lint.run import FindUnknown
from playbind.workspace.scan import Outdated

Answer = TypeVar("Answer")

# Long enough for keystrokes that arrived during the last run to be read, so that they share the next.
AFTER_TYPING = 0.005
# A checkout or a build changes many files, one event after another.
AFTER_DISK_CHANGE = 0.3


class File(NamedTuple):
    project: Project
    path: str


class _AnsweringProtocol(LanguageServerProtocol):
    """pygls only logs a request that it cannot take, and the editor would then wait for ever."""

    def structure_message(self, data: dict[str, Any]) -> Any:
        if not data.keys() >= {"jsonrpc", "id", "method"}:
            return super().structure_message(data)
        try:
            if self._shutdown:
                raise JsonRpcInvalidRequest("the server has shut down")
            if data["jsonrpc"] != self.VERSION:
                raise JsonRpcInvalidRequest(f'"jsonrpc" must be "{self.VERSION}"')
            return super().structure_message(data)
        except JsonRpcException as problem:
            self._send_response(data["id"], error=problem.to_response_error())
            raise

    def handle_message(self, message: Any) -> None:
        # Without "jsonrpc", a message is still the dictionary that was read.
        if isinstance(message, dict) and message.keys() >= {"id", "method"}:
            self.structure_message({**message, "jsonrpc": None})
        super().handle_message(message)


class Session(LanguageServer):
    def __init__(self, root: Path | None = None, find_unknown: FindUnknown | None = None) -> None:
        """`root` is a project that has no settings to be found by."""
        # Whole texts, since pygls counts lines in its own way when it applies a part.
        super().__init__(
            "playbind", __version__, types.TextDocumentSyncKind.Full, protocol_cls=_AnsweringProtocol
        )
        self._root, self._find_unknown = root, find_unknown
        self.publishers: dict[Project, Publisher] = {}
        self.open_files: dict[str, File] = {}  # by URI
        self.proposed_moves: dict[str, str] = {}  # by the last rename, which the editor may tell us of again
        self._due: dict[Project, asyncio.TimerHandle] = {}
        self._touched: dict[Project, dict[str, None]] = {}

    def locate(self, uri: str) -> File | None:
        """None for what is in no project."""
        if uri in self.open_files or not (name := to_fs_path(uri)):
            return self.open_files.get(uri)
        given = (self.workspace.root_path, *(to_fs_path(one) for one in self.workspace.folders), self._root)
        if (root := find_root(Path(name), (Path(one).absolute() for one in given if one))) is None:
            return None
        project = next((one for one in self.publishers if one.root.resolve() == root.resolve()), None)
        if project is None:
            encoding = types.PositionEncodingKind(self.workspace.position_encoding).value
            project = Project(root, encoding, self._find_unknown)
            self.publishers[project] = Publisher(project)
        return File(project, path) if (path := project.path_of(Path(name))) else None

    def publish_later(self, project: Project, seconds: float, touched: str = "") -> None:
        loop = asyncio.get_running_loop()
        self._touched.setdefault(project, {}).update({touched: None} if touched else {})
        if due := self._due.get(project):
            if due.when() < loop.time() + seconds and seconds > AFTER_TYPING:
                return
            due.cancel()
        self._due[project] = loop.call_later(seconds, self.publish, project)

    def publish(self, project: Project) -> None:
        """Does now what is due, if anything is."""
        if (due := self._due.pop(project, None)) is None:
            return
        due.cancel()
        # A collection in the middle would delay the answer, and little here is garbage.
        gc.disable()
        try:
            for news in self.publishers[project].news(self._touched.pop(project, {})):
                if isinstance(news, Diagnostic):
                    self.warn(f"{news.message}; {news.help}")
                else:
                    self.text_document_publish_diagnostics(news)
        finally:
            if not gc.get_freeze_count():  # what the first run made stays, and need never be searched again
                gc.freeze()
            gc.enable()

    def warn(self, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"playbind: {message}"))

    def ask(
        self, uri: str, position: types.Position, answer: Callable[[Cursor], Answer], *, explain: bool = False
    ) -> Answer | None:
        """None outside a document. Where playbind refuses, that is None too, or with `explain` an error."""
        if (found := self.locate(uri)) is None:
            return None
        project, path = found

        def attempt() -> Answer | None:
            file = project.source_at(path)
            return answer(Cursor(project, file, position)) if file else None

        try:
            with suppress(Outdated):
                return attempt()
            project.disk_changed()
            return attempt()
        except PlaybindError as problem:
            if explain:
                raise JsonRpcException(explained(problem), types.LSPErrorCodes.RequestFailed.value) from None
            return None


def explained(problem: PlaybindError) -> str:
    found = problem.diagnostic
    return f"{problem} ({found.path}:{found.line})" if found.path else str(problem)
