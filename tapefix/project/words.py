"""Searching a file's bytes, which picks the files that are worth parsing and decides nothing else."""

from __future__ import annotations

import re
from pathlib import Path

from tapefix.project import aliases, imports

_METHOD = re.compile(rb"def(?<=[ \t]def)\s+(\w+)\s*\(")
# Names that so many library objects have that a namesake in the project proves nothing.
_COMMON = frozenset("""
    add append apply apply_gradients build call close compile copy decode encode entropy evaluate extend fit
    format get items join keys load log_prob max mean min mode pop prob read render reset reshape result run
    sample save split stddev step sum transform update update_state values variance watch write
""".split())  # noqa: SIM905


def answers_changed(path: Path, old: bytes, new: bytes, words: set[str]) -> set[str]:
    """The words for which a search may come out differently, now that a file has been edited."""
    before, after = (
        (imports.scan(data), imports.may_run_code(path, data), b"__main__" in data) for data in (old, new)
    )
    same_imports = before == after and path.suffix == ".py"
    present = {word: (holds(old, word), holds(new, word)) for word in words}
    return {word for word, (was, now) in present.items() if was != now or (now and not same_imports)}


def needle(word: str) -> bytes:
    """A word as a search meets it. It may be a file's name that the locale could not decode."""
    return word.encode(errors="surrogateescape")


def holds(data: bytes, word: str) -> bool:
    """Whether some bytes have a word. `def name(`, `.name` and `name(` may have spaces inside."""
    if word.isidentifier() or not (word.startswith(".") or word.endswith("(")):
        return needle(word) in data
    tokens = re.findall(r"\w+|\S", word)
    return re.search(needle(r"\s*".join(map(re.escape, tokens))), data) is not None


def aliases_of(name: str, data: bytes) -> set[str]:
    """The global names that some bytes may give to a name."""
    word = re.escape(needle(name))
    return aliases.given_to(re.compile(rb"%b\b(?<!\w%b)" % (word, word)), data)


def method_names(data: bytes) -> set[str]:
    """The methods in a file whose names are telling."""
    names = {name.decode() for name in _METHOD.findall(data)}
    return {name for name in names - _COMMON if not name.startswith("__")}
