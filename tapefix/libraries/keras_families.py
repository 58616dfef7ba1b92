"""What an object of Keras's is for, as the name of its class tells."""

from __future__ import annotations

import enum
from functools import cache

from tapefix.graph.objects import Instance

_MODELS = ("Model", "Sequential", "Functional", "load_model", "clone_model", "model_from_json")


class Family(enum.Enum):
    """A family of classes, with the module that holds it."""

    __hash__ = object.__hash__

    MODEL = "models"
    LAYER = "layers"
    LOSS = "losses"
    METRIC = "metrics"
    OPTIMIZER = "optimizers"


@cache
def family_of(name: str) -> Family | None:
    """The family of the instances of a library's class, if it is one of Keras's."""
    head, _, last = name.rpartition(".")
    if not name.startswith("keras.") or ".schedules" in head:
        return None
    if last in _MODELS or (head.startswith("keras.applications") and last[0].isupper()):
        return Family.MODEL
    if not last[0].isupper() or last == "Input":
        return None
    others = (each for each in Family if each is not Family.MODEL)
    return next((each for each in others if f".{each.value}" in head or last.upper() == each.name), None)


def family(instance: Instance) -> Family | None:
    """The family of an object, if it is one of Keras's."""
    return family_of(instance.library)
