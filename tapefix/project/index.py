"""The project: which file an import means, and which files mention a name."""

from __future__ import annotations

import bisect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tapefix.config import Config
from tapefix.project import imports, words
from tapefix.project.modules import Module
from tapefix.sources import Source, Unreadable, Workspace

# A file of the user's with one of these names is far more often a namesake than the library itself.
_LIBRARIES = frozenset({"tensorflow", "numpy", "keras", "tf_keras", "scipy", "math", "sklearn"})
# By these a script may run a file that it does not import.
_LOADERS = ("importlib", "__import__", "runpy", "pydoc", "pkgutil", "exec(", "%run", "hydra", "pickle")
_LAST = chr(sys.maxunicode)


class Project:
    """The code below one root. With `lone`, only that file and what it imports belong to it.

    `touched` notes the files that were parsed, and `asked` the words that were searched for, since the
    caller last emptied them: a result holds until one of those files changes, or another gains such a word.
    """

    def __init__(self, root: Path, workspace: Workspace, config: Config, lone: Path | None = None) -> None:
        self.root = root
        self.workspace = workspace
        self.config = config
        self.lone = lone
        self.touched: dict[Path, Source | Unreadable] = {}
        self.asked: set[str] = set()
        self.imports = imports.Imports(self)
        self._modules: dict[Path, Module | Unreadable] = {}
        self._located: dict[tuple[Path, str], Path | None] = {}
        self._areas: dict[Path, Path] = {}
        self._files: dict[Path, Sequence[Path]] = {}
        self._methods: dict[Path, dict[str, list[Path]]] = {}
        self._definers: dict[tuple[Path, str], list[Path]] = {}
        self._satisfied: dict[Path, bool] = {}
        self._suspects: dict[Path, set[Path]] = {}  # passed the test, or have changed since they failed it
        self._runs_code: dict[Path, tuple[bool, bool]] = {}
        self._submodules: dict[tuple[Path, str], Path | None] = {}
        self._roots: dict[Path, Path] = {}
        self._data: dict[Path, list[tuple[Path, bytes]]] = {}
        self._mentions: dict[tuple[Path, str], list[Path]] = {}
        self._spellings: dict[tuple[Path, str], list[str]] = {}

    @classmethod
    def of_a_run(cls, workspace: Workspace, config: Config) -> Project:
        """For reading the files that ran. Outside a project the folder may be a home, so is not searched."""
        root = config.root or Path.cwd()
        return cls(root, workspace, config, None if config.root else root)

    @cached_property
    def files(self) -> Sequence[Path]:
        """Every Python file and notebook of the project."""
        return [self.lone] if self.lone else self.workspace.files(self.root, self.config)

    def refresh(self, workspace: Workspace) -> list[Path] | None:
        """Move to a newer workspace. Gives the files that differ, or None if nothing is still known.

        That is when files have come or gone, or a library's name is given another alias.
        """
        files = [self.lone] if self.lone else workspace.files(self.root, self.config)
        if files is not self.files and files != self.files:
            return None
        old, self.workspace = self.workspace, workspace
        suspects = (
            [*old.overlays, *workspace.overlays]
            if old.shares_reading(workspace)
            else [*files, *self._modules]
        )
        changed = [path for path in dict.fromkeys(suspects) if self._differs(path, old)]
        spelled = {name for names in self._spellings.values() for name in names}
        for path in changed:
            data = workspace.data(path)
            if any(
                words.aliases_of(name, data) != words.aliases_of(name, old.data(path)) for name in spelled
            ):
                return None
            self._data.clear()
            self._modules.pop(path, None)
            self._satisfied.pop(path, None)
            self._runs_code.pop(path, None)
            self.imports.forget(path)
            for area, passed in self._suspects.items():
                if path not in passed and path in self._files_below(area):
                    passed.add(path)
            for (area, word), paths in self._mentions.items():
                mentions = path.is_relative_to(area) and words.holds(data, word)
                paths[:] = [other for other in paths if other != path] + [path] * mentions
            if words.method_names(data) != words.method_names(old.data(path)):
                self._methods, self._definers = {}, {}
        return changed

    def _differs(self, path: Path, old: Workspace) -> bool:
        if path not in self._modules:
            return old.data(path) != self.workspace.data(path)
        try:
            return old.source(path) is not self.workspace.source(path)
        except Unreadable:
            return True

    def satisfies(self, path: Path, test: Callable[[bytes], bool]) -> bool:
        """Whether a file's bytes pass the one test that the project is searched with."""
        if path not in self._satisfied:
            self._satisfied[path] = test(self.workspace.data(path))
        return self._satisfied[path]

    def satisfying(self, near: Path, test: Callable[[bytes], bool]) -> list[Path]:
        """The neighbours of a file that pass that test."""
        area = self.area(near)
        if area not in self._suspects or self.lone:
            self._suspects[area] = {path for path in self.neighbours(near) if self.satisfies(path, test)}
        return [path for path in self._suspects[area] if self.satisfies(path, test)]

    def is_exported(self, path: Path, name: str) -> bool:
        """Whether another file may take a name from a module, such as `np` through a star import."""
        stem, word = re.escape(path.stem), re.escape(name)
        taken = re.compile(words.needle(rf"\b{stem} import (?:\*|\(?[\w\s,]*\b{word}\b)|\b{stem}\.{word}\b"))
        return any(
            other != path and taken.search(self.workspace.data(other))
            for other in self.mentioning(path.stem, path)
        )

    def module(self, path: Path) -> Module | None:
        """A parsed file, or None if it cannot be read. Either way it is noted in `touched`."""
        if path not in self._modules:
            try:
                self._modules[path] = Module(self.workspace.source(path), self)
            except Unreadable as problem:
                self._modules[path] = problem
        found = self._modules[path]
        self.touched[path] = found.source if isinstance(found, Module) else found
        return found if isinstance(found, Module) else None

    def locate(self, importer: Path, name: str, level: int = 0) -> Path | None:
        """The file or folder that a top-level or relative import means, if it is the project's."""
        if level:
            folder = importer.parents[min(level, len(importer.parents)) - 1]
            return self.submodule(folder, name) if name else folder
        if importer.suffix == ".ipynb" and (written := self.submodule(importer, name)):
            return written  # by one of the notebook's `%%writefile` cells
        key = importer.parent, name
        if key not in self._located:
            self._located[key] = None if name in _LIBRARIES else self._search(importer.parent, name)
        return self._located[key]

    def submodule(self, folder: Path, name: str) -> Path | None:
        """The package, module or namespace package of that name in a folder."""
        if (folder, name) not in self._submodules:
            self._submodules[folder, name] = self._find_submodule(folder, name)
        return self._submodules[folder, name]

    def _find_submodule(self, folder: Path, name: str) -> Path | None:
        package, file = folder / name, folder / f"{name}.py"
        if self.workspace.is_file(package / "__init__.py"):
            return package
        if self.workspace.is_file(file):
            return file
        return package if self.workspace.is_dir(package) else None

    def _search(self, folder: Path, name: str) -> Path | None:
        standard = name in sys.stdlib_module_names
        top = self._import_root(folder)
        places = [top] if standard else [top, *self.config.source_roots, folder]
        if not standard:
            places += [above for above in folder.parents if above.is_relative_to(self.root)]
            places += [self.root / "src", self.root.parent] if name == self.root.name else [self.root / "src"]
        for place in places:
            found = self.submodule(place, name)
            # A folder of data must not hide an installed library of the same name.
            if found and (found.suffix == ".py" or self._files_below(found)):
                return found
        if standard or self.lone:
            return None
        # Scripts reach their neighbours through `sys.path`; a name that occurs once can mean only that.
        namesakes = self._top_level_names.get(name, [])
        return namesakes[0] if len(namesakes) == 1 and top == folder else None

    @cached_property
    def _top_level_names(self) -> dict[str, list[Path]]:
        packages = {path.parent for path in self.files if path.name == "__init__.py"}
        names: dict[str, list[Path]] = {}
        for path in (*packages, *(path for path in self.files if path.suffix == ".py")):
            if path.parent not in packages:
                names.setdefault(path.stem, []).append(path)
        return names

    def _import_root(self, folder: Path) -> Path:
        if folder not in self._roots:
            inside = self.workspace.is_file(folder / "__init__.py") and folder != folder.parent
            self._roots[folder] = self._import_root(folder.parent) if inside else folder
        return self._roots[folder]

    def _files_below(self, folder: Path) -> Sequence[Path]:
        if folder not in self._files:
            if self.lone or not folder.is_relative_to(self.root):
                self._files[folder] = self.workspace.files(folder, self.config)
            else:
                prefix, names = str(folder / "_")[:-1], self._by_name
                start, stop = (bisect.bisect(names, (edge,)) for edge in (prefix, prefix + _LAST))
                self._files[folder] = [self.files[at] for at in sorted(at for _, at in names[start:stop])]
        return self._files[folder]

    @cached_property
    def _by_name(self) -> list[tuple[str, int]]:
        """The files' names and positions, in an order in which each folder's stand together."""
        return sorted((str(path), at) for at, path in enumerate(self.files))

    def area(self, path: Path) -> Path:
        """The folder whose code may plausibly use a file: its distribution's, or else the root."""
        folder = path.parent
        if folder not in self._areas:
            top = self._import_root(folder)
            own = top != folder and top.is_relative_to(self.root) and top.name != "src"
            self._areas[folder] = top if own else self.root
        return self._areas[folder]

    def package_of(self, path: Path) -> Path | None:
        """The folder of the top-level package that a file is in."""
        top = self._import_root(path.parent)
        return top / path.parts[len(top.parts)] if top != path.parent else None

    def neighbours(self, path: Path) -> Sequence[Path]:
        """The files that may use a file, or whose objects it may be given."""
        if self.lone:
            return imports.closure([self.lone, *self.touched], self.imports.targets)
        return self._files_below(self.area(path))

    def mentioning(self, word: str, near: Path) -> list[Path]:
        """The neighbours of a file whose bytes hold a word, the nearest first."""
        return sorted(self._mentioning(word, near), key=lambda path: _distance(near, path))

    def _mentioning(self, word: str, near: Path) -> list[Path]:
        key = self.area(near), word
        if key not in self._mentions or self.lone:
            core = words.needle(word.removeprefix("def ").strip(".("))
            found = ((path, data) for path, data in self._texts(near) if core in data)
            self._mentions[key] = [path for path, data in found if words.holds(data, word)]
        return self._mentions[key]

    def _texts(self, near: Path) -> list[tuple[Path, bytes]]:
        """The neighbours of a file with their bytes, which take longer to look up than to search."""
        area = self.area(near)
        if area not in self._data or self.lone:
            self._data[area] = [
                (path, self.workspace.data(path)) for path in dict.fromkeys(self.neighbours(near))
            ]
        return self._data[area]

    def holds(self, path: Path, word: str) -> bool:
        """Whether a file's bytes hold a word, so that it is worth parsing for it."""
        self.asked.add(word)
        return words.holds(self.workspace.data(path), word)

    def modules_mentioning(self, word: str, near: Path) -> Iterator[Module]:
        """The neighbours of a file that may have a word in their code, parsed."""
        self.asked.add(word)
        return filter(None, map(self.module, self.mentioning(word, near)))

    def spellings(self, name: str, near: Path) -> list[str]:
        """A name, and those that the neighbours of a file may give to it, or to one of these."""
        key = self.area(near), name
        if key not in self._spellings or self.lone:
            found = self._spellings[key] = [name]
            for each in found:  # it grows
                for path in self._mentioning(each, near):
                    found += sorted(words.aliases_of(each, self.workspace.data(path)).difference(found))
        return self._spellings[key]

    def importers(self, path: Path, name: str) -> list[Path]:
        """Other files that mention `name` and import the module at `path`, directly or not."""
        self.asked.add(name)
        named = [other for other in self._mentioning(name, path) if other != path]
        users = self.imports.users(path) if named else {}
        return sorted((other for other in named if other in users), key=lambda other: _distance(path, other))

    def scripts_using(self, path: Path) -> list[Path]:
        """The files that import a module, directly or not, and that seem meant to be run."""
        return [user for user in self.imports.users(path) if user != path and self.is_script(user)]

    def is_script(self, path: Path) -> bool:
        """Whether a file seems meant to be run."""
        if path not in self._runs_code:
            data = self.workspace.data(path)
            self._runs_code[path] = imports.may_run_code(path, data), b"__main__" in data
        runs_code, has_guard = self._runs_code[path]
        return runs_code and (has_guard or not self.imports.importers(path))

    def runs_apart(self, script: Path, path: Path) -> bool:
        """Whether a file is a script that nothing imports, and that has no way to run another file."""
        if script in self.imports.users(path) or self.imports.importers(script) or not self.is_script(script):
            return False
        program = imports.closure([script], self.imports.targets)
        return not any(self.holds(each, word) for each in program for word in _LOADERS)

    def defining(self, method: str, near: Path) -> list[Path]:
        """The nearest files that define a method with that telling name; several if they are equally near."""
        self.asked.add(f"def {method}(")
        if (near.parent, method) not in self._definers or self.lone:
            found = self._method_index(near).get(method, ())
            distances = {path: _distance(near, path)[0] for path in found}
            nearest = min(distances.values(), default=0)
            self._definers[near.parent, method] = [path for path in found if distances[path] == nearest]
        return self._definers[near.parent, method]

    def _method_index(self, near: Path) -> dict[str, list[Path]]:
        area = self.area(near)
        if area not in self._methods or self.lone:
            index = self._methods[area] = {}
            for path in self.neighbours(near):
                for name in words.method_names(self.workspace.data(path)):
                    index.setdefault(name, []).append(path)
        return self._methods[area]

    def guessing(self, path: Path) -> Iterator[Path]:
        """The neighbours of a file in which a method of an unknown object may be taken for one of its own."""
        for name in sorted(words.method_names(self.workspace.data(path))):
            users = (other for other in self._mentioning(f".{name}", path) if other != path)
            yield from (other for other in users if path in self.defining(name, other))


def _distance(origin: Path, path: Path) -> tuple[int, int, bool]:
    """Folders up from `origin`, folders down from there, and whether it is another file."""
    ours, theirs = origin.parts[:-1], path.parts[:-1]
    shared = next((i for i, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1]), None)
    shared = min(len(ours), len(theirs)) if shared is None else shared
    return len(ours) - shared, len(theirs) - shared, path != origin
