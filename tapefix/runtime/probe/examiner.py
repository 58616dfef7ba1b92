"""Records the tapes that `verify` measures with their repairs."""

from __future__ import annotations

import threading
from collections.abc import Callable

from .gradients import GradientCall
from .graph import FLAT, Recording, ancestors, descendants, in_order
from .observer import Observer
from .places import Place, places_of
from .records import Record


class Examiner(Observer):
    """`wanted` says whether to watch the tape that is being opened, and `failed` ends the run."""

    def __init__(self, wanted: Callable[[], bool], failed: Callable[[], None]) -> None:
        super().__init__(3)
        self.__wanted, self.__failed = wanted, failed
        self.__last: dict[int, tuple[Record | None, Place | None]] = {}

    def wants(self, site: object) -> bool:
        return self.__wanted()

    def examined(self, call: GradientCall, recording: Recording, written: Record | None) -> None:
        self.__last[threading.get_ident()] = written, _detached(call, recording)

    def fail(self, error: Exception) -> None:
        super().fail(error)
        self.__failed()

    def take(self) -> tuple[Record | None, Place | None]:
        """The record of this thread's last gradient call, and a place at which it is detached."""
        return self.__last.pop(threading.get_ident(), (None, None))


def _detached(call: GradientCall, recording: Recording) -> Place | None:
    """A place where the loss depends on a source in a way that the gradient leaves out."""
    sources = {source.node for source in call.sources}
    between = descendants(sources, ancestors(call.targets, since=recording.opened)) - sources
    for node in in_order(between):
        if (
            node.cut not in ("", FLAT)
            or node.op in ("custom_gradient", "EagerPyFunc")
            or recording.missed(node)
        ):
            return next(iter(places_of(node.stack)), None)
    return None
