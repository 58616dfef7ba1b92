"""Recognises the exceptions that NumPy raises on a traced tensor, and those of Keras under a tape."""

from __future__ import annotations

import itertools
import math
import re

from tapefix.findings import Finding, Related
from tapefix.verdicts.measured.run import Facts, to_span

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
_ADVICE = {
    "numpy-call": "Compute this step with TensorFlow ops.",
    "round-trip": "Keep the tensor, and compute what follows with TensorFlow ops.",
    "numpy-operator": "Collect the tensors in a list and `tf.stack` it.",
    "predict-call": "Call the model itself, with `training=False`.",
    "keras-watch": "Trainable weights are watched without it. For any other weight, watch `weight.value`.",
}


def explain_crash(exception: Facts) -> Finding | None:
    """A finding for the exception that ended a program, or None if it has some other cause."""
    cause, where, label = _match(_REFUSALS, exception["text"]), "", "raises here"
    if cause is None:
        cause, where = _tracing_cause(exception), " under `tf.function`"
        label = "has no value while the function is traced"
    if cause is None:
        return None
    # AutoGraph runs the body of an `if` or a loop as a function of its own.
    functions = itertools.groupby(exception["places"], key=lambda place: (place["path"], place["function"]))
    steps = [Related(to_span(next(places)), name, "step") for (_, name), places in functions]
    message = f"{cause[1]}{where}, so the program raises {exception['name']}"
    way = tuple(reversed(steps)) if len(steps) > 1 else ()
    return Finding(cause[0], "error", message, steps[0].span, _ADVICE[cause[0]], label, way)


def _match(signs: dict[str, tuple[str, str]], text: str) -> tuple[str, str] | None:
    return next((cause for pattern, cause in signs.items() if re.search(pattern, text)), None)


def _tracing_cause(exception: Facts) -> tuple[str, str] | None:
    text, callees = exception["text"], set(exception["callees"])
    cause = _match(_TRACING, text)
    if (cause or "requires being in cross-replica context" in text) and callees & {
        "predict",
        "predict_on_batch",
    }:
        return "predict-call", "`predict` is called"
    # These two complaints have other causes too, so the line itself must bear them out.
    if callees & vars(math).keys() and re.search(rf"{_TRACED} object cannot be interpreted as an int", text):
        return "numpy-call", "a traced tensor is handed to `math`"
    if exception["translated"] and re.search(r"setting an array element with a sequence\.$", text, re.M):
        return "numpy-operator", "a traced tensor is stored into an array"
    return cause
