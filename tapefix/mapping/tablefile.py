"""One YAML table, whose entries are parsed only when they are looked up."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tapefix.mapping.entry import words
from tapefix.mapping.names import respell

Fields = dict[str, Any]

_KEY = re.compile(r"\n([^\s#][^\s:]*):")
_OTHER_NAMES = re.compile(r"\n  (aliases|also): ([^\n]*(?:\n    [^\n]*)*)")


def parse_yaml(text: str) -> Any:
    """The plain data in a YAML text."""
    import yaml

    return yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def full_names(key: str, names: Iterable[str]) -> Iterator[str]:
    """The names in `also` or `aliases`, where `.log` is in the module of the name before it."""
    module = key.rpartition(".")[0]
    for name in names:
        if name[0] == ".":
            yield module + name
        else:
            module = name.rpartition(".")[0]
            yield name


class TableFile:
    """`keys` gives the entry that describes each name, and `aliases` the name that a synonym stands for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.keys: dict[str, str] = {}
        self.aliases: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._fields: dict[str, Fields] = {}

    @classmethod
    def shipped(cls, name: str) -> TableFile:
        """One of tapefix's own tables. A test holds them to the layout that this scan relies on."""
        table = cls(Path(__file__).with_name(name))
        pieces = _KEY.split(table.path.read_text(encoding="utf-8"))
        for key, text in zip(pieces[1::2], pieces[2::2], strict=True):
            if key != "format":
                table._texts[key] = text
                others = _OTHER_NAMES.findall(text) if "\n  al" in text else ()
                table._index(key, {field: names.split() for field, names in others})
        return table

    @classmethod
    def parsed(cls, path: Path, entries: dict[str, Fields]) -> TableFile:
        """A table whose entries have been read already."""
        table = cls(path)
        table._fields = entries
        for key, fields in entries.items():
            others = {field: full_names(key, words(fields.get(field))) for field in ("aliases", "also")}
            table._index(key, {field: [respell(name) for name in names] for field, names in others.items()})
        return table

    def _index(self, key: str, others: dict[str, list[str]]) -> None:
        self.keys[key] = key
        if others:
            self.keys.update(dict.fromkeys(full_names(key, others.get("also", ())), key))
            self.aliases.update(dict.fromkeys(full_names(key, others.get("aliases", ())), key))

    def fields(self, key: str) -> Fields:
        """The fields of an entry as it is written."""
        if key not in self._fields:
            self._fields[key] = parse_yaml(self._texts[key])
        return self._fields[key]
