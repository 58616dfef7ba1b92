"""Recognises the exceptions that NumPy raises on a traced tensor, and finds the user's line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .places import places_of
from .stacks import Frame, Stack, package_of
from .wording import Observation, observation, steps

_TRACED = r"'?(?:[\w.]+\.)?(?:Symbolic)?Tensor'?"
_ARRAY_METHODS = (
    "T|astype|ravel|transpose|reshape|clip|size|tolist|item|flatten|sum|mean|std|max|min|dot|copy"
)
# The rule, what the line does, and how TensorFlow or Python words the complaint.
_SIGNS = (
    (
        "round-trip",
        "`.numpy()` is called on a traced tensor",
        rf"(?<!\w){_TRACED} object has no attribute 'numpy'",
    ),
    ("round-trip", "a variable's value is read out", r"numpy\(\) is only available when eager execution"),
    ("numpy-call", "a traced tensor is handed to NumPy", r"Cannot convert a symbolic (?:tf\.)?Tensor"),
    ("numpy-call", "a traced tensor is handed to `math`", rf"must be real number, not {_TRACED}"),
    (
        "round-trip",
        "a traced tensor is taken for a number",
        rf"(?:float|int)\(\) argument must .* not {_TRACED}",
    ),
    (
        "round-trip",
        "`tf.constant` is given a traced tensor",
        r"Expected any non-tensor type, but got a tensor",
    ),
    (
        "predict-call",
        "`predict` is called",
        r"Detected a call to `Model\.predict\w*` inside a `tf\.function`",
    ),
    (
        "numpy-call",
        "an ndarray's method is called on a traced tensor",
        rf"'?SymbolicTensor'? object has no attribute '(?:{_ARRAY_METHODS})'",
    ),
)
# The same for what Keras 2 and Keras 3 refuse under any tape.
_REFUSALS = (
    (
        "predict-call",
        "`predict` cannot run under a tape",
        r"No gradient defined for operation ?'IteratorGetNext",
    ),
    (
        "keras-watch",
        "`watch` does not take Keras 3 weights",
        r"(?s)Passed in object <(?:Keras)?Variable .* not tf\.Tensor",
    ),
)


def explain_crash(error: BaseException) -> Observation | None:
    """A finding for an exception that nothing caught, or None if it has some other cause."""
    chain = list(_chain(error))
    text = "\n".join(str(each) for each in chain)
    tracebacks = [_user_frames(each) for each in chain]
    # TensorFlow rebuilds the traceback that it shows and loses the instructions, which the first one has.
    exact = {key: frame for frames in tracebacks for key, frame in frames.items()}
    longest = max(tracebacks, key=len)
    stack = Stack(tuple(exact[key] for key in reversed(longest)))
    places = places_of(stack)
    if not places:
        return None
    for code, reason, pattern in _REFUSALS:
        if re.search(pattern, text):
            message = f"{reason}, so the program raises {type(error).__name__}"
            return observation(code, message, "raises here", places[0], steps(stack, Stack()))
    for code, action, pattern in _SIGNS:
        if re.search(pattern, text):
            message = f"{action} under `tf.function`, so the program raises {type(error).__name__}"
            label = "has no value while the function is traced"
            return observation(code, message, label, places[0], steps(stack, Stack()))
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and those that a library raised it in place of. One that the user handled is over."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)


def _user_frames(error: BaseException) -> dict[int, Frame]:
    frames = {}
    entry = error.__traceback__
    while entry is not None:
        if not package_of(entry.tb_frame.f_code.co_filename):
            frames[id(entry.tb_frame)] = Frame(entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno)
        entry = entry.tb_next
    return frames
