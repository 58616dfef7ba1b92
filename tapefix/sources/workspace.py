"""The disk as one check sees it: read once, and under any unsaved buffers."""

from __future__ import annotations

import bisect
import errno
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from tapefix import limits
from tapefix.findings import Edit, Remark, Span
from tapefix.sources.discovery import BACKUP_FOLDER, Listing, Stamp, is_listed, stamp, walk
from tapefix.sources.encoding import decode, is_notebook
from tapefix.sources.lines import LINE_END
from tapefix.sources.patterns import Patterns
from tapefix.sources.source import Source
from tapefix.sources.unreadable import Unreadable

if TYPE_CHECKING:
    from tapefix.config import Config

_NOTEBOOK = ".ipynb"
# Stands in a notebook's searchable code for that in other languages.
_SKIPPED = b"\n# not Python\n"
_Walk = tuple[Path, Path | None, tuple[str, ...]]
# Without O_NONBLOCK, opening a named pipe waits for ever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Workspace:
    """Files by absolute path. What was read once stays as it was read."""

    def __init__(self, overlays: Mapping[Path, Source] = MappingProxyType({})) -> None:
        self._overlays = dict(overlays)
        self._code: dict[Path, bytes] = {}
        self._sources: dict[Path, Source | Unreadable] = {}
        self._failures: dict[Path, Unreadable] = {}
        self._stamps: dict[Path, Stamp] = {}
        self._on_disk: dict[_Walk, Listing] = {}
        self._listed: dict[_Walk, Sequence[Path]] = {}

    @property
    def overlays(self) -> Mapping[Path, Source]:
        """The unsaved sources, with the modules that they write."""
        written = {path: each for source in self._overlays.values() for path, each in source.modules.items()}
        return {**self._overlays, **written}

    @property
    def failures(self) -> Mapping[Path, Unreadable]:
        """The files and folders that were asked for and could not be read, decoded or listed."""
        return {path: error for path, error in self._failures.items() if path not in self._overlays}

    def source(self, path: Path) -> Source:
        """The same `Source` each time. Raises `Unreadable`."""
        found = self._overlays.get(path) or self._sources.get(path)
        if found is None and (notebook := self.notebook_above(path)):
            found = self._modules(notebook).get(path) or Unreadable.at(path, "no cell writes this file")
        if found is None:
            data = self._read(path)
            try:
                found = self._failures.get(path) or Source.from_bytes(path, data)
            except Unreadable as error:
                found = self._failures[path] = error
            self._sources[path] = found
        if isinstance(found, Unreadable):
            raise found.with_traceback(None)
        return found

    def data(self, path: Path) -> bytes:
        """A file's code as UTF-8 with line feeds, to search without parsing. Empty if it cannot be read.

        For most files that is their bytes. For a notebook it is the code cells, without the outputs.
        """
        if self._overlays and path in self._overlays:
            return _searchable(path, self._overlays[path].to_bytes())
        data = self._code.get(path)
        if data is None and (notebook := self.notebook_above(path)):
            module = self._modules(notebook).get(path)
            return _with_line_feeds(module.text) if module else b""
        if data is None:
            data = self._code[path] = _searchable(path, self._read(path))
        return data

    def notebook_above(self, path: Path) -> Path | None:
        """The notebook that a path lies below, as those of the modules that it writes do."""
        if _NOTEBOOK + os.sep not in str(path).lower():
            return None
        files = (above for above in path.parents if above in self._overlays or os.path.isfile(above))
        return next(files, None)

    def _modules(self, notebook: Path) -> Mapping[Path, Source]:
        code = self.data(notebook)
        try:
            return self.source(notebook).modules if b"%%writefile" in code or b"%%file" in code else {}
        except Unreadable:
            return {}

    def with_written_modules(self, files: Sequence[Path]) -> Sequence[Path]:
        """The files, and then the modules that the notebooks among them make with `%%writefile`."""
        written = [path for file in files if _is_named_notebook(file) for path in self._modules(file)]
        return (*files, *written) if written else files

    def skipped(self, path: Path) -> Sequence[Remark]:
        """What of a notebook's code is not Python."""
        if not _is_named_notebook(path):
            return ()
        from tapefix.sources.magics import may_skip_cells

        code = self.data(path)
        try:
            return self.source(path).skipped if _SKIPPED in code or may_skip_cells(code) else ()
        except Unreadable:
            return ()

    def _read(self, path: Path) -> bytes:
        try:
            data, status = _read_file(path)
        except OSError as error:
            data, status = b"", None
            self._fail(path, error)
        self._stamps.setdefault(path, stamp(path, status))
        return data

    def _fail(self, path: Path, error: OSError) -> None:
        reason = error.strerror or str(error)
        if error.errno == errno.ELOOP:
            reason = "its symbolic links form a loop"
        elif error.errno == errno.ENOENT and os.path.islink(path):
            reason = "it is a symbolic link to a missing file"
        self._failures[path] = Unreadable.at(path, reason[:1].lower() + reason[1:])

    def span_in_file(self, span: Span) -> Span:
        """A span in the rows of the file itself, which for a notebook are those of its JSON."""
        if span.cell is None:
            return span
        from tapefix.sources.notebook import span_in_json

        return span_in_json(span, self.source(span.path).to_bytes())

    def is_file(self, path: Path) -> bool:
        return path in self._overlays or os.path.isfile(path) or path in self._written_below(path)

    def _written_below(self, path: Path) -> list[Path]:
        notebook = self.notebook_above(path)
        return [each for each in self._modules(notebook) if each.is_relative_to(path)] if notebook else []

    def is_dir(self, path: Path) -> bool:
        if os.path.isdir(path) or any(each != path for each in self._written_below(path)):
            return True
        prefix = os.path.join(path, "")
        return any(str(overlay).startswith(prefix) for overlay in self._overlays)

    def files(self, folder: Path, config: Config) -> Sequence[Path]:
        """The Python files and notebooks below a folder, sorted, less what is excluded or ignored."""
        key = folder, config.root, config.exclude
        if key not in self._listed and self.notebook_above(folder):
            return self._written_below(folder)
        if key not in self._listed:
            files: Sequence[Path] = self._walk(folder, config).files
            unsaved = [
                path
                for path in self._overlays
                if not os.path.lexists(path) and not self.excludes(path, folder, config)
            ]
            for path in unsaved:
                at = bisect.bisect_left(files, path)
                files = files if path in files[at : at + 1] else (*files[:at], path, *files[at:])
            self._listed[key] = self.with_written_modules(files)
        return self._listed[key]

    def _walk(self, folder: Path, config: Config) -> Listing:
        key = folder, config.root, config.exclude
        if key not in self._on_disk:
            self._on_disk[key] = walk(folder, _excluded(folder, config))
            for path, error in self._on_disk[key].errors.items():
                if error.errno != errno.ENOENT:
                    self._fail(path, error)
        return self._on_disk[key]

    def excludes(self, path: Path, folder: Path, config: Config) -> bool:
        """Whether `files` of that folder would leave out a file at `path`, which need not exist."""
        return not is_listed(folder, path, _excluded(folder, config))

    def backups(self, path: Path, config: Config) -> list[Path]:
        """The backup folders that interrupted writes have left above or below a path."""
        above = [folder / BACKUP_FOLDER for folder in path.parents]
        below = self._walk(path, config).backups if os.path.isdir(path) else []
        return [backup for backup in above + below if os.path.isdir(backup)]

    def changed_on_disk(self) -> list[Path]:
        """The files read and the folders listed that are no longer as they were then."""
        known = [self._stamps, *(listing.stamps for listing in self._on_disk.values())]
        return sorted({path for stamps in known for path, then in stamps.items() if stamp(path) != then})

    def shares_reading(self, other: Workspace) -> bool:
        """Whether the two can differ in their overlays alone."""
        return self._code is other._code

    def with_sources(self, sources: Iterable[Source]) -> Workspace:
        """A workspace with these sources laid over this one, whose reading it shares."""
        other = Workspace({**self._overlays, **{source.path: source for source in sources}})
        other._code, other._sources, other._failures = self._code, self._sources, self._failures
        other._stamps, other._on_disk = self._stamps, self._on_disk
        if other.overlays.keys() == self.overlays.keys():
            other._listed = self._listed
        return other

    def edited(self, edits: Sequence[Edit]) -> list[tuple[Source, Source]]:
        """Each file that some edits touch, before and after them. Raises `TapefixError`."""
        sources = [self.source(path) for path in dict.fromkeys(edit.span.path for edit in edits)]
        return [(each, each.edited(e for e in edits if e.span.path == each.path)) for each in sources]

    def without(self, paths: Iterable[Path]) -> Workspace:
        """A workspace that reads again these files, what has changed in these folders, and every listing."""
        stale = set(paths)
        below = tuple(os.path.join(path, "") for path in stale)

        def kept(path: Path) -> bool:
            return path not in stale and (
                not str(path).startswith(below) or stamp(path) == self._stamps[path]
            )

        other = Workspace({path: source for path, source in self._overlays.items() if path not in stale})
        fresh = {path for path in self._stamps if kept(path) and path not in self._failures}
        other._code = {path: code for path, code in self._code.items() if path in fresh}
        other._stamps = {path: self._stamps[path] for path in fresh}
        other._sources = {path: source for path, source in self._sources.items() if path in fresh}
        return other


def is_excluded(path: Path, config: Config) -> bool:
    """Whether the `exclude` setting covers a file or a folder."""
    return any(patterns.cover(path) for patterns in _excluded(path.parent, config))


def _excluded(folder: Path, config: Config) -> list[Patterns]:
    return [Patterns(config.root or folder, config.exclude)] if config.exclude else []


def _searchable(path: Path, data: bytes) -> bytes:
    in_cells = is_notebook(path, data)
    if not in_cells and data.isascii() and b"\r" not in data:
        return data
    try:
        text = decode(path, data, "utf-8" if in_cells else None)[0]
        if not in_cells:
            return _with_line_feeds(text)
        from tapefix.sources.notebook import read_cells

        cells, skipped = read_cells(path, text)
        return _with_line_feeds("\n".join(filter(None, cells))) + _SKIPPED * bool(skipped)
    except Unreadable:
        # A search must not rule the file out, or nobody is told that it cannot be read.
        return data.replace(b"\0", b"")


def _with_line_feeds(text: str) -> bytes:
    return (LINE_END.sub("\n", text) if "\r" in text else text).encode("utf-8", "replace")


def _is_named_notebook(path: Path) -> bool:
    return str(path).lower().endswith(_NOTEBOOK)


def _read_file(path: Path) -> tuple[bytes, os.stat_result]:
    descriptor = os.open(path, _OPEN_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        if status.st_size > limits.FILE_BYTES:
            raise OSError(f"it is larger than the limit of {limits.FILE_BYTES // 2**20} MiB")
        data = os.read(descriptor, status.st_size + 1)
        while len(data) != status.st_size and (more := os.read(descriptor, 2**20)):
            data += more
        return data, status
    finally:
        os.close(descriptor)
