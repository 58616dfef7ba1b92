"""The error for a file, a folder or a cell that cannot be read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tapefix.findings import Finding, Position, Span, TapefixError


class Unreadable(TapefixError):
    """Something that had to be read could not be. `reason` says why, without the place."""

    def __init__(self, span: Span, reason: str) -> None:
        cell = f"cell {span.cell}:" if span.cell else ""
        super().__init__(f"{span.path}:{cell}{span.start.row}: {reason}")
        self.span = span
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.span, self.reason)

    def finding(self) -> Finding:
        """This error as a report shows it."""
        return Finding("unreadable-file", "warning", self.reason, self.span)

    @classmethod
    def at(
        cls, path: Path, reason: str, row: int = 1, column: int = 1, cell: int | None = None
    ) -> Unreadable:
        """The error at one point, by default the start of the file."""
        point = Position(row, column)
        return cls(Span(path, point, point, cell), reason)
