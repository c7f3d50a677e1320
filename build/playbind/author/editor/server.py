"""The language server: one editor's projects, and a handler for each method of the protocol."""

import asyncio
import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidRequest
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol
from pygls.uris import to_fs_path

from playbind import __version__
from playbind.author.editing.move import move_paths
from playbind.author.editing.places import is_document_path, moved_path
from playbind.author.editor import requests
from playbind.author.editor.project import Answer, OpenProject, Publisher, find_root, workspace_edit
from playbind.author.editor.requests import Cursor
from playbind.base.diagnostics import Diagnostic, PlaybindError
from playbind.base.paths import INSTALLED_FOLDERS, STATE_FOLDER

# Long enough for keystrokes that arrived during the last run to be read, so that they share the next.
AFTER_TYPING = 0.005
# A checkout or a build changes many files, one event after another.
AFTER_DISK_CHANGE = 0.3


class OpenFile(NamedTuple):
    project: OpenProject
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


class EditorServer(LanguageServer):
    def __init__(self, root: Path | None = None) -> None:
        """`root` is a project that has no settings to be found by."""
        # Whole texts, since pygls counts lines in its own way when it applies a part.
        super().__init__(
            "playbind", __version__, types.TextDocumentSyncKind.Full, protocol_cls=_AnsweringProtocol
        )
        self._root = root
        self.publishers: dict[OpenProject, Publisher] = {}
        self.open_files: dict[str, OpenFile] = {}  # by URI
        self.proposed_moves: dict[str, str] = {}  # by the last rename, which the editor may tell us of again
        self._due: dict[OpenProject, asyncio.TimerHandle] = {}
        self._touched: dict[OpenProject, dict[str, None]] = {}

    def locate(self, uri: str) -> OpenFile | None:
        """None for what is in no project."""
        name = to_fs_path(uri)
        if uri in self.open_files or not name:
            return self.open_files.get(uri)
        given = (
            self.workspace.root_path,
            *(to_fs_path(folder) for folder in self.workspace.folders),
            self._root,
        )
        root = find_root(Path(name), (Path(folder).absolute() for folder in given if folder))
        if root is None:
            return None
        project = next((known for known in self.publishers if known.root.resolve() == root.resolve()), None)
        if project is None:
            encoding = types.PositionEncodingKind(self.workspace.position_encoding).value
            project = OpenProject(root, encoding)
            self.publishers[project] = Publisher(project)
        path = project.path_of(Path(name))
        return OpenFile(project, path) if path else None

    def publish_later(self, project: OpenProject, seconds: float, touched: str = "") -> None:
        loop = asyncio.get_running_loop()
        self._touched.setdefault(project, {}).update({touched: None} if touched else {})
        due = self._due.get(project)
        if due:
            if due.when() < loop.time() + seconds and seconds > AFTER_TYPING:
                return
            due.cancel()
        self._due[project] = loop.call_later(seconds, self.publish, project)

    def publish(self, project: OpenProject) -> None:
        """Does now what is due, if anything is."""
        due = self._due.pop(project, None)
        if due is None:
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
        located = self.locate(uri)
        if located is None:
            return None
        project, path = located

        def attempt() -> Answer | None:
            file = project.source_at(path)
            return answer(Cursor(project, file, position)) if file else None

        try:
            return project.retrying(attempt)
        except PlaybindError as problem:
            if explain:
                raise JsonRpcException(explained(problem), types.LSPErrorCodes.RequestFailed.value) from None
            return None


def explained(problem: PlaybindError) -> str:
    diagnostic = problem.diagnostic
    return f"{problem} ({diagnostic.path}:{diagnostic.line})" if diagnostic.path else str(problem)


Handler = TypeVar("Handler", bound=Callable[..., Any])

_METHODS: list[tuple[str, object, Callable[..., Any]]] = []
_WATCHED = (
    types.FileSystemWatcher("**/*.{md,markdown,toml,lock,json}"),
    # Any file may be what a link or a glob needs.
    types.FileSystemWatcher("**/*", types.WatchKind.Create | types.WatchKind.Delete),
)
_NOT_WATCHED = tuple(f"/{name}/" for name in (".git", STATE_FOLDER, *INSTALLED_FOLDERS))
_ANY_FILE = types.FileOperationRegistrationOptions(
    [
        types.FileOperationFilter(types.FileOperationPattern(glob), "file")
        for glob in ("**/*", "**/.instructions/**")
    ]
)


def make_server(root: Path | None = None) -> EditorServer:
    session = EditorServer(root)
    for method, options, handler in _METHODS:
        session.feature(method, options)(handler)
    return session


def _on(method: str, options: object = None) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _METHODS.append((method, options, handler))
        return handler

    return register


def _can(ls: EditorServer, capability: str) -> Any:
    """None if the editor says nothing of it."""
    value: Any = ls.client_capabilities
    for name in capability.split("."):
        value = getattr(value, name, None)
    return value


@_on(types.INITIALIZED)
def _watch(ls: EditorServer, _: types.InitializedParams) -> None:
    if _can(ls, "workspace.did_change_watched_files.dynamic_registration"):
        options = types.DidChangeWatchedFilesRegistrationOptions(_WATCHED)
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(types.RegistrationParams([registration]))


@_on(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _files_changed(ls: EditorServer, params: types.DidChangeWatchedFilesParams) -> None:
    if any(all(folder not in change.uri for folder in _NOT_WATCHED) for change in params.changes):
        for project in ls.publishers:
            project.disk_changed()
            ls.publish_later(project, AFTER_DISK_CHANGE)


@_on(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(ls: EditorServer, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    file = ls.locate(document.uri)
    if file:
        ls.open_files[document.uri] = file
        file.project.disk_changed()  # not every editor tells us of changes on the disk
        file.project.set_text(file.path, document.uri, document.version, document.text)
        ls.publish_later(file.project, AFTER_TYPING, file.path)


@_on(types.TEXT_DOCUMENT_DID_CHANGE)
def _changed(ls: EditorServer, params: types.DidChangeTextDocumentParams) -> None:
    uri, version = params.text_document.uri, params.text_document.version
    file = ls.open_files.get(uri)
    if file:
        file.project.set_text(file.path, uri, version, ls.workspace.get_text_document(uri).source)
        ls.publish_later(file.project, AFTER_TYPING, file.path)


@_on(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(ls: EditorServer, params: types.DidSaveTextDocumentParams) -> None:
    file = ls.open_files.get(params.text_document.uri)
    if file:
        file.project.saved(file.path)
        ls.publish_later(file.project, AFTER_TYPING)


@_on(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(ls: EditorServer, params: types.DidCloseTextDocumentParams) -> None:
    file = ls.open_files.pop(params.text_document.uri, None)
    if file:
        file.project.close(file.path)
        ls.publish_later(file.project, AFTER_TYPING, file.path)


@_on(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
def _fixes(ls: EditorServer, params: types.CodeActionParams) -> list[types.CodeAction] | None:
    file = ls.locate(params.text_document.uri)
    if file is None:
        return None
    ls.publish(file.project)
    return list(ls.publishers[file.project].fixes(file.path, params.range))


def _at_cursor(answer: Callable[[Cursor], object], *, explain: bool = False) -> Callable[..., object]:
    def handler(ls: EditorServer, params: types.TextDocumentPositionParams) -> object:
        return ls.ask(params.text_document.uri, params.position, answer, explain=explain)

    return handler


_TRIGGERS = types.CompletionOptions(trigger_characters=list("#/:[( "))
_on(types.TEXT_DOCUMENT_COMPLETION, _TRIGGERS)(_at_cursor(requests.completion))
_on(types.TEXT_DOCUMENT_DEFINITION)(_at_cursor(requests.definition))
_on(types.TEXT_DOCUMENT_HOVER)(_at_cursor(requests.hover))
_on(types.TEXT_DOCUMENT_PREPARE_RENAME)(_at_cursor(requests.prepare_rename, explain=True))


@_on(types.TEXT_DOCUMENT_REFERENCES)
def _references(ls: EditorServer, params: types.ReferenceParams) -> list[types.Location] | None:
    answer = partial(requests.references, with_declaration=params.context.include_declaration)
    return ls.ask(params.text_document.uri, params.position, answer)


@_on(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(
    ls: EditorServer, params: types.DocumentSymbolParams
) -> list[types.DocumentSymbol] | list[types.SymbolInformation] | None:
    nested = ls.ask(params.text_document.uri, types.Position(0, 0), requests.outline)
    if nested is None or _can(ls, "text_document.document_symbol.hierarchical_document_symbol_support"):
        return nested
    return list(requests.flat_symbols(params.text_document.uri, nested))


@_on(types.TEXT_DOCUMENT_RENAME)
def _rename(ls: EditorServer, params: types.RenameParams) -> types.WorkspaceEdit | None:
    def answer(at: requests.Cursor) -> types.WorkspaceEdit:
        at.project.disk_changed()
        revision = requests.rename(at, params.new_name)
        ls.proposed_moves = dict(revision.moves)
        return workspace_edit(at.project, revision, _can(ls, "workspace.workspace_edit"))

    return ls.ask(params.text_document.uri, params.position, answer, explain=True)


@_on(types.WORKSPACE_WILL_RENAME_FILES, _ANY_FILE)
def _will_move(ls: EditorServer, params: types.RenameFilesParams) -> types.WorkspaceEdit | None:
    """The user moves files in the editor's own tree. We cannot stop that, so a refusal is a warning."""
    files = [(ls.locate(move.old_uri), ls.locate(move.new_uri)) for move in params.files]
    pairs = [(old, new) for old, new in files if old and new and old.project is new.project]
    if not pairs:
        return None
    project = pairs[0][0].project
    project.disk_changed()
    try:
        settings = project.workspace.settings
        paths = {old.path: new.path for old, new in pairs if is_document_path(settings, old.path)}
        # The editor also tells us of each move that our own rename asked for, whose edits it has made.
        paths = {old: new for old, new in paths.items() if ls.proposed_moves.pop(old, None) != new}
        if not paths:
            return None
        revision = move_paths(project.workspace, paths).revision
        others = {old: new for old, new in revision.moves.items() if moved_path(paths, old) == old}
        return workspace_edit(project, replace(revision, moves=others), _can(ls, "workspace.workspace_edit"))
    except PlaybindError as problem:
        ls.warn(f"references and links will not follow this move: {explained(problem)}")
        return None
