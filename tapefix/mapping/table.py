"""Every table together: from a dotted name, in any spelling, to its entry."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from tapefix.mapping import names
from tapefix.mapping.entry import Entry, words
from tapefix.mapping.operands import Operand
from tapefix.mapping.tablefile import Fields, TableFile
from tapefix.mapping.tags import Tag

SHIPPED = ("tensorflow.yaml", "numpy_to_tf.yaml")

_FROM_NAMESPACE = ("library", "host", "effect", "advice", "promotes")
_NOT_INHERITED = ("aliases", "also", "examples", "singular", "poles", "domain", "guard")
_MIRRORED = ("signature", "kind", "rank", "returns", "length")


class Table:
    """Later files take precedence over earlier ones."""

    def __init__(self, files: Sequence[TableFile]) -> None:
        self.files = tuple(files)
        self._owners: dict[str, TableFile] = {}
        self._aliases: dict[str, str] = {}
        for file in files:
            self._owners.update(dict.fromkeys(file.keys, file))
            self._aliases = {name: to for name, to in self._aliases.items() if name not in file.keys}
            self._aliases.update(file.aliases)
        self._entries: dict[str, Entry | None] = {}
        self._canonical: dict[str, str] = {}
        self._exports: dict[str, frozenset[str]] = {}

    def canonical(self, name: str) -> str:
        """The one spelling of a name that the tables use."""
        if name not in self._canonical:
            spelled = names.respell(name)
            module, _, last = spelled.rpartition(".")
            if module == "tensorflow.math" and last != "*" and f"tensorflow.{last}" in self._owners:
                spelled = f"tensorflow.{last}"
            elif module == "pylab":
                homes = [home for home in names.PYLAB if last in self.exports(home)]
                spelled = f"{homes[-1]}.{last}" if homes else spelled
            self._canonical[name] = self._aliases.get(spelled, spelled)
        return self._canonical[name]

    def lookup(self, name: str) -> Entry | None:
        """The entry for a name, or else its namespace's default. None for an unknown library."""
        try:
            return self._entries[name]
        except KeyError:
            canonical = self.canonical(name)
            if canonical not in self._entries:
                self._entries[canonical] = self._build(canonical)
            entry = self._entries[name] = self._entries[canonical]
            return entry

    def constant(self, name: str) -> Operand | None:
        """The value of a constant such as `numpy.pi`, or the name of a dtype object."""
        return names.constant(names.respell(name)) or names.constant(self.canonical(name))

    def exports(self, module: str) -> frozenset[str]:
        """The names that `from module import *` binds, among those that the tables know."""
        module = names.respell(module)
        if module not in self._exports:
            if module == "pylab":
                found = {name for home in names.PYLAB for name in self.exports(home)}
            else:
                known = (*self._owners, *self._aliases, *names.CONSTANTS)
                found = {last for home, _, last in (name.rpartition(".") for name in known) if home == module}
                fields = self._fields(f"{module}.*") if "*" in found else {}
                found = (found | set(words(fields.get("exports")))) - {"*", *words(fields.get("hides"))}
            self._exports[module] = frozenset(found)
        return self._exports[module]

    def _fields(self, name: str) -> Fields:
        """An entry's fields over those of the entries that it is `like`.

        A name is sought in the entry's own file first, so a team's file changes no shipped entry by accident.
        """
        file = self._owners[name]
        fields = merged = file.fields(file.keys[name])
        seen = {id(fields)}
        while parent := fields.get("like"):
            parent = parent if parent in file.keys else self._aliases.get(parent, parent)
            if parent not in self._owners:
                raise ValueError(f"`like: {parent}` names no entry")
            file = file if parent in file.keys else self._owners[parent]
            fields = file.fields(file.keys[parent])
            if id(fields) in seen:
                raise ValueError(f"`like: {parent}` goes round in a circle")
            seen.add(id(fields))
            merged = {key: value for key, value in fields.items() if key not in _NOT_INHERITED} | merged
        return merged

    def _build(self, name: str) -> Entry | None:
        module, _, last = name.rpartition(".")
        spaces = [f"{prefix}.*" for prefix in names.prefixes(name) if f"{prefix}.*" in self._owners]
        defaults: Fields = {}
        for space in reversed(spaces):
            defaults |= self._fields(space)
        shared = {key: defaults[key] for key in _FROM_NAMESPACE if key in defaults}
        if name in self._owners:
            fields = self._fields(name)
            if fields.get("forms"):
                shared |= {"effect": "cut", "advice": ""}
            return Entry(name, shared | fields)
        if not spaces:
            return None
        nearest = self._fields(spaces[0])
        if "mirrors" in nearest:
            original = self.lookup(nearest["mirrors"] + name[len(spaces[0]) - 2 :])
            if original and original.listed:
                return Entry(name, shared | _on_tensors(original))
        # What a namespace says of its functions does not hold for its classes and submodules.
        function = spaces[0] == f"{module}.*" and last[:1].islower()
        return Entry(name, shared | {"kind": "unknown"} | (nearest if function else {}), listed=False)


def _on_tensors(original: Entry) -> Fields:
    """A NumPy entry as it holds for TensorFlow's own copy of the function."""

    def retold(text: object) -> str:
        return " ".join({"cut": "live", "array": "tensor"}.get(word, word) for word in str(text).split(" "))

    fields = {key: original.fields[key] for key in _MIRRORED if key in original.fields}
    if "returns" in fields:
        fields["returns"] = [{"rank": each.get("rank")} for each in fields["returns"]]
    return fields | {
        "kind": retold(fields.get("kind", "array")),
        "effect": retold(original.fields.get("effect", "cut")),
        "effects": {name: retold(text) for name, text in original.fields.get("effects", {}).items()},
        "tags": sorted(tag.value for tag in original.tags - {Tag.CONVERT, Tag.ALLOCATES, Tag.MUTATES}),
        "advice": original.advice if original.fields.get("effect") == "flat" else "",
    }


@lru_cache(maxsize=1)
def _shipped() -> tuple[TableFile, ...]:
    return tuple(TableFile.shipped(name) for name in SHIPPED)


@lru_cache(maxsize=8)
def _load(extra: tuple[Path, ...], stamps: tuple[tuple[int, int] | None, ...]) -> Table:
    if not extra:
        return Table(_shipped())
    from tapefix.mapping.validation import check_entries, read_table

    files = [read_table(path) for path in extra]
    table = Table([*_shipped(), *files])
    for file in files:
        check_entries(file, table.lookup)
    return table


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def load_table(extra: tuple[Path, ...] = ()) -> Table:
    """The shipped tables under a team's own files, which are read again when they change.

    Raises TapefixError if one of those cannot be read or is not valid.
    """
    return _load(tuple(extra), tuple(map(_stamp, extra)))
