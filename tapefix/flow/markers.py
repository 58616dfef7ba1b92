"""The words without which a file can hold no tape, so that most files are never parsed."""

from __future__ import annotations

import re

_LOSS_CLASS = r"class \w+\([\w.]*\bLoss\)"
_SIGNS = (
    "GradientTape",
    r"value_and_gradient\(",
    r"\.minimize\(",
    r"\.compile\((?<!re\.compile\()",
    _LOSS_CLASS,
)
SIGNS = tuple(map(re.compile, _SIGNS))
TAPE = re.compile("|".join(_SIGNS))
EAGER = re.compile(r"run_functions_eagerly\((?!False)")

_COMPILE = re.compile(rb"\.compile\((?<!\bre\.compile\()(?<!torch\.compile\()")
_MINIMIZE = re.compile(rb"\.minimize\(\s*(?:loss(?:_fn)? ?= ?)?(?:\w+\.)*(\w+)")
_VALUE_AND_GRADIENT = re.compile(rb"math(?:\.| import .*)value_and_gradient")
_LOSS = re.compile(_LOSS_CLASS.encode())


def may_hold_tape(data: bytes) -> bool:
    """Whether a file's bytes could open a tape, or have a framework open one."""
    if b"GradientTape" in data:
        return True
    if b".compile(" in data and _COMPILE.search(data) and (b"loss" in data or b"keras" in data):
        return True
    if b".minimize(" in data and b"tensorflow" in data and _minimises_function(data):
        return True
    if b"value_and_gradient" in data and _VALUE_AND_GRADIENT.search(data):
        return True
    return b"Loss)" in data and _LOSS.search(data) is not None


def _minimises_function(data: bytes) -> bool:
    """Whether `minimize` is given a function, and not the tensor that it took in TensorFlow 1."""
    return any(
        name in (b"lambda", b"partial")
        or re.search(rb"def %b\(|\b%b = (?:lambda|[\w.]*partial)|import .*\b%b\b" % (name, name, name), data)
        for name in set(_MINIMIZE.findall(data))
    )
