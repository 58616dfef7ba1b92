"""What Keras remembers between calls."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from tapefix.graph.objects import Argument, Dictionary, Instance
from tapefix.graph.values import Value


class Done(enum.Enum):
    """What is run once for a layer or a model, and is then among what it has `tried`."""

    BUILD = enum.auto()
    FIT = enum.auto()
    EVALUATE = enum.auto()


@dataclass
class KerasState:
    """The `training` flag that is handed down, the models yet to be fitted, and what layers have added.

    `fed` are the unknown objects that a call was given data through, and `trained` the sources of the
    program's own tapes. Both go by their ids, so as to keep no graph alive.
    """

    training: Argument | None = None
    compiled: list[Instance] = field(default_factory=list)
    added_losses: list[Value] = field(default_factory=list)
    custom_objects: Dictionary | None = None
    fed: set[int] = field(default_factory=set)
    trained: set[int] = field(default_factory=set)
    named_weights: dict[tuple[Instance, str], Value] = field(default_factory=dict)
