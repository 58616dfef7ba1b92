"""A pytest-lsp client on a real `tapefix server`, with an editor's own copy of each buffer."""

import asyncio
import contextlib
import os
import re
import sys
import time
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest_asyncio
from lsprotocol import types
from pygls.protocol import default_converter
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features

PATIENCE = 120  # seconds, which only a failure uses up
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Editor:
    """Counts columns by encoding the text, so that it shares no arithmetic with the server."""

    def __init__(self):
        self.texts, self.versions, self.published, self.registrations = {}, {}, {}, []
        self.notebooks = {}
        self.encoding = "utf-16"
        self.client = LanguageClient(converter_factory=default_converter)
        features = {
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda params: self.published.update(
                {params.uri: params}
            ),
            types.CLIENT_REGISTER_CAPABILITY: lambda params: self.registrations.extend(params.registrations),
        }
        register_lsp_features(self.client, DEFAULT_CLIENT_FEATURES | features)

    def write(self, files, folder=None):
        """Put files on disk, and return their URIs."""
        paths = [(folder or self.folder) / name for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            for changed in (path, path.parent):  # the file system's own clock may not have ticked
                os.utime(changed, ns=(time.time_ns(),) * 2)
        return [path.as_uri() for path in paths]

    def text(self, uri):
        if uri in self.texts:
            return self.texts[uri]
        return Path(unquote(urlparse(uri).path)).read_bytes().decode("utf-8-sig")

    def _item(self, uri, text):
        self.texts[uri] = text
        self.versions[uri] = self.versions.get(uri, 0) + 1
        return types.TextDocumentItem(uri, "python", self.versions[uri], text)

    def open(self, uri, text=None):
        item = self._item(uri, self.text(uri) if text is None else text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def open_notebook(self, uri, cells):
        """Cells that start with `#` are Markdown. Returns the cells' URIs."""
        self.notebooks[uri] = []
        made, items = self._cells(uri, cells)
        self.notebooks[uri] = [cell.document for cell in made]
        notebook = types.NotebookDocument(uri, "jupyter-notebook", 1, made)
        self.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))
        return list(self.notebooks[uri])

    def _cells(self, uri, texts):
        cells, items = [], []
        for text in texts:
            item = self._item(f"vscode-notebook-cell:{urlparse(uri).path}#c{len(self.versions)}%3D", text)
            kind = types.NotebookCellKind.Code
            if text.startswith("#"):
                kind, item.language_id = types.NotebookCellKind.Markup, "markdown"
            cells.append(types.NotebookCell(kind, item.uri))
            items.append(item)
        return cells, items

    def splice_cells(self, uri, start, count, texts):
        """Replace cells of a notebook. Returns the new cells' URIs."""
        cells, items = self._cells(uri, texts)
        gone = self.notebooks[uri][start : start + count]
        self.notebooks[uri][start : start + count] = [cell.document for cell in cells]
        for cell in gone:
            del self.texts[cell]
        structure = types.NotebookDocumentCellChangeStructure(
            types.NotebookCellArrayChange(start, count, cells),
            items,
            list(map(types.TextDocumentIdentifier, gone)),
        )
        self._change_notebook(uri, types.NotebookDocumentCellChanges(structure=structure))
        return [cell.document for cell in cells]

    def _change_notebook(self, uri, cells):
        self.client.notebook_document_did_change(
            types.DidChangeNotebookDocumentParams(
                types.VersionedNotebookDocumentIdentifier(sum(self.versions.values()), uri),
                types.NotebookDocumentChangeEvent(cells=cells),
            )
        )

    def close(self, uri):
        if uri in self.notebooks:
            cells = self.notebooks.pop(uri)
            self.client.notebook_document_did_close(
                types.DidCloseNotebookDocumentParams(
                    types.NotebookDocumentIdentifier(uri), list(map(types.TextDocumentIdentifier, cells))
                )
            )
            for cell in cells:
                del self.texts[cell]
        else:
            del self.texts[uri]
            self.client.text_document_did_close(
                types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
            )

    def position(self, text, offset):
        codec, width = CODECS[self.encoding]
        lines = re.split(r"\r\n|\r|\n", text[:offset])
        return types.Position(len(lines) - 1, len(lines[-1].encode(codec, "surrogatepass")) // width)

    def offset(self, text, position):
        codec, width = CODECS[self.encoding]
        start = [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))][position.line]
        return start + len(text[start:].encode(codec)[: position.character * width].decode(codec))

    def range_of(self, uri, piece):
        text = self.text(uri)
        start = text.index(piece)
        return types.Range(self.position(text, start), self.position(text, start + len(piece)))

    def covered(self, uri, range):
        text = self.text(uri)
        return text[self.offset(text, range.start) : self.offset(text, range.end)]

    def replace(self, uri, old, new):
        """Type over the first `old`, which is sent as a range."""
        change = types.TextDocumentContentChangePartial(self.range_of(uri, old), new)
        self._change(uri, self.texts[uri].replace(old, new, 1), change)

    def _change(self, uri, text, change):
        document = types.VersionedTextDocumentIdentifier(self._item(uri, text).version, uri)
        for notebook, cells in self.notebooks.items():
            if uri in cells:
                content = types.NotebookDocumentCellContentChanges(document, [change])
                return self._change_notebook(
                    notebook, types.NotebookDocumentCellChanges(text_content=[content])
                )
        return self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, (self.published, self.client.messages)
            await asyncio.sleep(0.005)

    async def diagnostics(self, uri):
        """Those of an open buffer's present version."""
        await self.until(lambda: uri in self.published and self.published[uri].version == self.versions[uri])
        return list(self.published[uri].diagnostics)

    async def marked(self, uri):
        """The underlined pieces of an open buffer's present version."""
        return [self.covered(uri, diagnostic.range) for diagnostic in await self.diagnostics(uri)]

    async def expect(self, uri, *codes):
        """Wait for a file's diagnostics to have these codes."""
        await self.until(
            lambda: uri in self.published
            and tuple(each.code for each in self.published[uri].diagnostics) == codes
        )

    async def actions(self, uri, piece="", only="quickfix", trigger=None):
        """The actions with the cursor in front of `piece`."""
        cursor = self.range_of(uri, piece).start
        context = types.CodeActionContext([], [only] if only else None, trigger)
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(uri), types.Range(cursor, cursor), context
        )
        return list(await asyncio.wait_for(self.client.text_document_code_action_async(params), PATIENCE))

    def apply(self, action):
        """Make an action's edit, opening closed files as editors do."""
        for change in action.edit.document_changes:
            uri = change.text_document.uri
            assert change.text_document.version == (self.versions[uri] if uri in self.texts else None)
            if uri not in self.texts:
                self.open(uri)
            text = self.texts[uri]
            splices = [
                (self.offset(text, edit.range.start), self.offset(text, edit.range.end), edit.new_text)
                for edit in change.edits
            ]
            for start, end, new in sorted(splices, reverse=True):
                text = text[:start] + new + text[end:]
            self._change(uri, text, types.TextDocumentContentChangeWholeDocument(text))


@contextlib.asynccontextmanager
async def connected(capabilities, folder=None, options=None):
    editor = Editor()
    command = [sys.executable, "-m", "tapefix", "server"]
    await ClientServerConfig(command, client_factory=lambda: editor.client).start()
    editor.folder = folder
    try:
        handshake = editor.client.initialize_session(
            types.InitializeParams(
                capabilities,
                root_uri=folder and folder.as_uri(),
                initialization_options=options or {"debounce": 0},
            )
        )
        result = await asyncio.wait_for(handshake, PATIENCE)
        editor.capabilities = result.capabilities
        editor.encoding = getattr(result.capabilities.position_encoding, "value", None) or (
            result.capabilities.position_encoding
        )
        yield editor
    finally:
        await asyncio.wait_for(editor.client.shutdown_session(), PATIENCE)
        await editor.client.stop()


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def shared_editor():
    capabilities = client_capabilities("visual-studio-code")
    capabilities.notebook_document = types.NotebookDocumentClientCapabilities(
        types.NotebookDocumentSyncClientCapabilities()
    )
    async with connected(capabilities) as editor:
        yield editor


@pytest_asyncio.fixture(loop_scope="session")
async def editor(shared_editor, tmp_path):
    """VS Code's capabilities and an empty project. A test takes the messages that it expects."""
    shared_editor.folder = tmp_path / "projekt ä"
    shared_editor.write({"pyproject.toml": ""})
    yield shared_editor
    for uri in list(shared_editor.notebooks):
        shared_editor.close(uri)
    for uri in list(shared_editor.texts):
        shared_editor.close(uri)
    messages, shared_editor.client.messages = shared_editor.client.messages, []
    assert not messages


@pytest_asyncio.fixture(loop_scope="session")
async def start_editor(tmp_path):
    """Starts a server of its own, for other capabilities, on a folder that is no project."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda capabilities, **more: stack.enter_async_context(
            connected(capabilities, tmp_path, **more)
        )
