"""A query that a running program has made, with what TensorFlow answered."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from tapefix.graph.tapes import GradientSource, Query
from tapefix.graph.values import Value


class Answer(enum.Enum):
    """The gradient that one source got."""

    NONE = "none"
    ZERO = "zero"
    SOME = "some"
    TRACED = "traced"  # a tensor that has no value yet


@dataclass(eq=False)
class Answered(Query):
    """A query in a recorded graph, with what a run can tell of it and the source cannot.

    `sources_code` is how the call spells its sources, if it does.
    `variables` has the number by which the whole run knows a source, and `former` the variables that were
    sources of an earlier call, by the name that they had there. `by_library` says that the tape is
    another library's than Keras, which may expect None. `strangers` has the type of each source that is no
    tensor, and `refused` is a step for which TensorFlow has no gradient. `closed` are the steps whose inside
    was not recorded, each with its operation and the place to blame.

    `guessed` are the values that may not be what the next step took, and `is_guess` says that nothing else
    joins a source to the target. `unfollowed` are the values that left TensorFlow and went unseen.

    `layers` names the layer that a value was computed in, `held` what the user's code holds a tensor as,
    and `last_uses` has the last value that was computed from a variable.
    """

    sources_code: str = ""
    answers: dict[GradientSource, Answer] = field(default_factory=dict)
    variables: dict[GradientSource, int] = field(default_factory=dict)
    former: dict[str, Value] = field(default_factory=dict)
    by_library: bool = False
    raised: bool = False
    strangers: dict[GradientSource, str] = field(default_factory=dict)
    refused: Value | None = None
    closed: dict[Value, tuple[str, Value]] = field(default_factory=dict)
    guessed: set[Value] = field(default_factory=set)
    is_guess: bool = False
    unfollowed: list[Value] = field(default_factory=list)
    layers: dict[Value, str] = field(default_factory=dict)
    held: dict[Value, str] = field(default_factory=dict)
    last_uses: dict[Value, Value] = field(default_factory=dict)

    @property
    def is_partly_answered(self) -> bool:
        """Whether some source has a gradient that is not known to be zero."""
        return any(answer in (Answer.SOME, Answer.TRACED) for answer in self.answers.values())
