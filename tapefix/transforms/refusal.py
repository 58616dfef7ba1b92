"""The one error of this package."""

from __future__ import annotations

from tapefix.findings import TapefixError


class CannotRender(TapefixError):
    """A change has no faithful spelling in this file. `reason` is a clause that says why."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
