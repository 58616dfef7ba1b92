"""Recognises the exceptions that NumPy raises on a traced tensor, and finds the user's line."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from .places import calls_at, places_of
from .stacks import Frame, Stack, is_generated, package_of
from .syntax import reference
from .wording import Observation, observation, steps

_TRACED = r"'?\b(?:[\w.]+\.)?(?:Symbolic)?Tensor\b'?"
_METHODS = "T|astype|ravel|transpose|reshape|clip|size|tolist|item|flatten|sum|mean|std|max|min|dot|copy"
# How TensorFlow, NumPy or Python words each complaint, with its rule and what the line does.
_TRACING = {
    rf"{_TRACED} object has no attribute 'numpy'": ("round-trip", "a traced tensor's value is read"),
    r"numpy\(\) is only available when eager execution": ("round-trip", "a variable's value is read"),
    rf"\(\) argument must .* not {_TRACED}": ("round-trip", "a traced tensor is taken for a number"),
    r"Expected any non-tensor type, but got a tensor": ("round-trip", "a traced tensor is made a constant"),
    r"Cannot convert a symbolic (?:tf\.)?Tensor": ("numpy-call", "a traced tensor is handed to NumPy"),
    rf"must be real number, not {_TRACED}": ("numpy-call", "a traced tensor is handed to `math`"),
    rf"{_TRACED} object has no attribute '(?:{_METHODS})'": ("numpy-call", "a tensor is used as an ndarray"),
    r"Detected a call to `Model\.predict\w*` inside a": ("predict-call", "`predict` is called"),
}
# The same for what Keras 2 and Keras 3 refuse under any tape.
_REFUSALS = {
    r"defined for operation ?'IteratorGetNext": ("predict-call", "`predict` cannot run under a tape"),
    r"(?s)Passed in object <\w*Variable .* not tf\.Tensor": ("keras-watch", "`watch` takes no Keras weight"),
}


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
    cause, where, label = _match(_REFUSALS, text), "", "raises here"
    if cause is None:
        cause, where = _tracing_cause(text, stack.frames[0]), " under `tf.function`"
        label = "has no value while the function is traced"
    if cause is None:
        return None
    message = f"{cause[1]}{where}, so the program raises {type(error).__name__}"
    return observation(cause[0], message, label, places[0], steps(stack, Stack()))


def _match(signs: dict[str, tuple[str, str]], text: str) -> tuple[str, str] | None:
    return next((cause for pattern, cause in signs.items() if re.search(pattern, text)), None)


def _tracing_cause(text: str, frame: Frame) -> tuple[str, str] | None:
    callees = [reference(call.func) for call in calls_at(frame)]
    cause = _match(_TRACING, text)
    if cause and any(callee[-1:] in (("predict",), ("predict_on_batch",)) for callee in callees):
        return "predict-call", "`predict` is called"
    # These two complaints have other causes too, so the line itself must bear them out.
    in_math = any(callee and callee[-1] in vars(math) for callee in callees)
    if in_math and re.search(rf"{_TRACED} object cannot be interpreted as an integer", text):
        return "numpy-call", "a traced tensor is handed to `math`"
    if is_generated(frame.code) and re.search(r"setting an array element with a sequence\.$", text, re.M):
        return "numpy-operator", "a traced tensor is stored into an array"
    return cause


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
