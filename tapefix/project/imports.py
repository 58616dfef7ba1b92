"""Which files import which, found without parsing them. It only picks the files that are worth parsing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tapefix.sources import Unreadable

if TYPE_CHECKING:
    from tapefix.project.index import Project

_NAMES = re.compile(rb"import[ \t]+(\([^)]*\)|(?:\\\r?\n|[^\n#;])*)")
_BEFORE = re.compile(rb"(?:^|[\r;:]|\xef\xbb\xbf)\s*(?:from\b([.\s]*)([\w.\x80-\xff\s]*)[\s\\]*)?$")
_NAME = re.compile(rb"(?:^|[,(])(?:\s|\\\r?\n|#.*)*([\w.*\x80-\xff]+)")
_RUNS_CODE = re.compile(rb"\n(?:(?:if|for|while|with|try|match)\b.*[:(\\]|[\w.]+\(|[\w.,*:()\[\] ]+=.*\()")
ANY = "import"  # the word that stands for every file's imports, among those that a result depends on


class Import(NamedTuple):
    """The dotted name that an import mentions, and how many dots stand before it."""

    level: int
    is_from: bool
    parts: tuple[str, ...]


def scan(data: bytes) -> list[Import]:
    """What a file seems to import. `from a import b` is given as `a.b`."""
    found: list[Import] = []
    for match in _NAMES.finditer(data):
        before = _BEFORE.search(data[data.rfind(b"\n", 0, match.start()) + 1 : match.start()])
        if before is not None:
            home = b"".join(before[2].split()) + b"." if before[2] else b""
            names = ((home + name).decode(errors="surrogateescape") for name in _NAME.findall(match[1]))
            level = (before[1] or b"").count(b".")
            found += (Import(level, before[1] is not None, tuple(name.split("."))) for name in names)
    return found


def may_run_code(path: Path, data: bytes) -> bool:
    """Whether a file's top level may call anything."""
    return path.suffix != ".py" or b"\n" not in data or _RUNS_CODE.search(b"\n" + data) is not None


def closure(start: Iterable[Path], step: Callable[[Path], Set[Path]]) -> list[Path]:
    """Some files, and all that repeated steps lead to, the nearest first."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for path in found:
        fresh = step(path) - seen  # sets keep their hashes, which a path is slow to give
        found += sorted(fresh, key=str)
        seen |= fresh
    return found


def name_of(path: Path) -> str:
    """The last part of the name by which a file is imported."""
    return path.parent.name if path.stem == "__init__" else path.stem


class Imports:
    """The imports among a project's files."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._scanned: dict[Path, list[Import]] = {}
        self._paths: dict[Path, Path] = {}  # one object for each, so that comparing is quick
        self._resolved: dict[tuple[Path, Import], list[Path]] = {}
        self._targets: dict[Path, set[Path]] = {}
        self._mentions: dict[Path, dict[str, list[Path]]] = {}
        self._importers: dict[Path, set[Path]] = {}
        self._users: dict[Path, dict[Path, None]] = {}

    def forget(self, path: Path) -> None:
        """Take note that a file has changed."""
        old = self._scanned.pop(path, None)
        if old is not None and old != self._scan(path):
            self._targets.pop(path, None)
            self._mentions, self._importers, self._users = {}, {}, {}

    def _scan(self, path: Path) -> list[Import]:
        if path not in self._scanned:
            workspace, self._scanned[path] = self._project.workspace, []
            with suppress(Unreadable):
                is_plain = path.suffix == ".py"
                code = (
                    workspace.data(path) if is_plain else workspace.source(path).text.encode(errors="replace")
                )
                self._scanned[path] = scan(code)
        return self._scanned[path]

    def _one(self, path: Path) -> Path:
        return self._paths.setdefault(path, path)

    def targets(self, path: Path) -> Set[Path]:
        """The project's files whose names a file can reach by its imports."""
        if path not in self._targets:
            found, folder = set(), self._one(path.parent)
            for each in self._scan(path):
                if (folder, each) not in self._resolved:
                    self._resolved[folder, each] = list(map(self._one, self._resolve(path, each)))
                found.update(self._resolved[folder, each])
            self._targets[path] = found
        return self._targets[path]

    def _resolve(self, importer: Path, imported: Import) -> Iterator[Path]:
        project, (level, is_from, parts) = self._project, imported
        found = project.locate(importer, "" if level else parts[0], level)
        rest = list(parts if level else parts[1:])
        while found is not None:
            is_package = found.suffix != ".py"
            inner = project.submodule(found, rest.pop(0)) if rest and is_package else None
            if not is_package:
                yield found
            elif (inner is None or not is_from) and project.workspace.is_file(found / "__init__.py"):
                yield found / "__init__.py"
            found = inner

    def importers(self, path: Path) -> Set[Path]:
        """The neighbours of a file that import it."""
        if path not in self._importers:
            path, named = self._one(path), self._by_word(path).get(name_of(path), ())
            self._importers[path] = {other for other in named if path in self.targets(other)} - {path}
        return self._importers[path]

    def users(self, path: Path) -> dict[Path, None]:
        """A file, and the neighbours that import it, directly or not. The answer depends on `ANY`."""
        self._project.asked.add(ANY)
        if path not in self._users:
            self._users[path] = dict.fromkeys(closure([self._one(path)], self.importers))
        return self._users[path]

    def _by_word(self, near: Path) -> dict[str, list[Path]]:
        area = self._project.area(near)
        if area not in self._mentions:
            index = self._mentions[area] = {}
            for path in map(self._one, self._project.neighbours(near)):
                imports = self._scan(path)
                words = {part for each in imports for part in each.parts}
                words.update(path.parts[-1 - max((each.level for each in imports), default=0) : -1])
                for word in words:
                    index.setdefault(word, []).append(path)
        return self._mentions[area]
