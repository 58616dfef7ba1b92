"""Repairs as a patch for `git apply`, or as a diff to read on a terminal."""

from __future__ import annotations

import difflib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from tapefix.report.display import filename, input_label, paint, printable
from tapefix.report.terminal import emit, is_terminal, say, wants_color
from tapefix.sources import Source, project_root
from tapefix.sources.lines import split_lines

Changes = Sequence[tuple[Source, Source]]


def print_changes(changes: Changes, color: str) -> None:
    """Put a diff on standard output if a person reads that, or else a patch."""
    if is_terminal(sys.stdout) or color == "always":
        emit(render_diff(changes, color=wants_color(sys.stdout, color)), sys.stdout)
        emit("\n" * bool(changes), sys.stderr)
    else:
        emit(render_patch(changes), sys.stdout)
        if not os.path.samefile(folder := patch_folder(changes), "."):
            say("note", f"the patch applies in {filename(folder)}", color)


def patch_folder(changes: Changes) -> Path:
    """The folder in which the patch applies: the current one, unless a file lies outside it."""
    here = Path(os.path.realpath(os.getcwd()))
    folders = [Path(os.path.realpath(before.path)).parent for before, _ in changes]
    if all(folder.is_relative_to(here) for folder in folders):
        return here
    common = Path(os.path.commonpath(folders))
    return project_root(common) or common


def render_patch(changes: Changes) -> bytes:
    """A unified diff of the files' own bytes.

    A notebook's part is a diff of its JSON, under a diff of its cells in comments, which `git apply`
    and `patch` pass over.
    """
    folder = patch_folder(changes)
    lines = []
    for before, after in changes:
        if before.whole.is_notebook:
            cells = render_diff([(before, after)], color=False)
            lines += [f"# {line}".rstrip().encode() + b"\n" for line in cells.split("\n")[:-1]]
        # Git does not patch through a symlink.
        name = os.fsencode(Path(os.path.realpath(before.path)).relative_to(folder).as_posix())
        lines += [b"--- " + _quoted(b"a/" + name) + b"\n", b"+++ " + _quoted(b"b/" + name) + b"\n"]
        # For git only a line feed ends a line. Latin-1 takes any byte there and back.
        old, new = (re.findall(r".*\n|.+", source.to_bytes().decode("latin-1")) for source in (before, after))
        for line in _hunks(old, new):
            ending = b"" if line.endswith("\n") else b"\n\\ No newline at end of file\n"
            lines.append(line.encode("latin-1") + ending)
    return b"".join(lines)


def render_diff(changes: Changes, *, color: bool) -> str:
    """A diff of the code as its author sees it, cell by cell for a notebook, that is safe to show."""
    lines = []
    for before, after in changes:
        for cell, old, new in _versions(before.whole, after.whole):
            name = printable(filename(before.path).lstrip("/") + f":cell {cell}" * bool(cell))
            label = input_label(before.path, cell)
            heads = [label] if label else [f"--- a/{name}", f"+++ b/{name}"]
            lines += [paint(head, "bold", color) for head in heads]
            for line in _hunks(*([line.rstrip("\r\n") for line in split_lines(text)] for text in (old, new))):
                style = {"+": "added", "-": "removed", "@": "hunk"}.get(line[0])
                shown = printable(line.rstrip("\n"))
                lines.append(paint(shown, style, color) if style else shown)
    return "".join(f"{line}\n" for line in lines)


def _versions(before: Source, after: Source) -> Iterator[tuple[int | None, str, str]]:
    if before.cells is None or after.cells is None:
        yield None, before.text, after.text
        return
    for number, (old, new) in enumerate(zip(before.cells, after.cells, strict=True), 1):
        if old != new:
            yield number, old or "", new or ""


def _hunks(old: list[str], new: list[str]) -> list[str]:
    return list(difflib.unified_diff(old, new))[2:]


def _quoted(name: bytes) -> bytes:
    """A file's name as git writes it in a patch."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], name)
    return b'"' + escaped + b'"' if escaped != name else name + b"\t" * (b" " in name)
