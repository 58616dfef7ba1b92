"""Objects that were made in different arms of one branch never meet.

If `task` is one of forty, `task.build_model()` is one of forty too, but `task.train_step(model)` gets only
its own. Without this, every task would be run on every model, and blamed for what no program does.
"""

from __future__ import annotations

import bisect

from tapefix.graph.objects import Arms, Choice, Instance, Native
from tapefix.graph.values import Value
from tapefix.interpreter.machine import Machine


def arms_of(value: Value) -> Arms:
    """The arms that must have been taken for an object, or a method bound to it, to exist."""
    owner = value.receiver if type(value) is Native else value
    return owner.arms if type(owner) is Instance else ()


def possible(m: Machine, choice: Choice) -> tuple[Value, ...]:
    """The options that can exist in the arms which are being run."""
    taken = dict(m.arms)

    def is_excluded(option: Value) -> bool:
        return any(taken.get(fork, arm) != arm and _is_single(m, fork) for fork, arm in arms_of(option))

    return tuple(option for option in choice.options if not is_excluded(option)) or choice.options


def _is_single(m: Machine, fork: int) -> bool:
    at = bisect.bisect_left(m.forks, fork)
    return m.forks[at : at + 1] == [fork]


def conflate(m: Machine, start: int, end: int) -> None:
    """Note that what ran between two moments stands for several runs, each of which may take another arm."""
    if m.forks and m.forks[-1] >= start:
        del m.forks[bisect.bisect_left(m.forks, start) : bisect.bisect_left(m.forks, end)]
