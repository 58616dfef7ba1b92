"""`try` blocks that rely on what NumPy or Python raises, where TensorFlow raises another error or none."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from tapefix.graph.values import TENSORS, Kind, Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Wrap
from tapefix.repair.retyped import Rewrite
from tapefix.repair.scene import Scene
from tapefix.verdicts.steps import only_converts, operation

#: Where Python or NumPy raises, and TensorFlow gives NaN or infinity.
_SILENT_IN_TENSORFLOW = {
    "ValueError": ("math.sqrt", "math.log", "math.acos", "math.asin", "math.pow"),
    "OverflowError": ("math.exp", "math.pow"),
    "ZeroDivisionError": ("divide",),
    "LinAlgError": ("numpy.linalg.cholesky", "scipy.linalg.cholesky"),
}
_SILENT = tuple(name for names in _SILENT_IN_TENSORFLOW.values() for name in names)
_SINGULAR = ("linalg.inv", "linalg.solve")
_CATCH_ALL = ("", "BaseException", "Exception")
_OF_INDICES = ("IndexError", "LookupError")
_OF_ARITHMETIC = ("ValueError", "ArithmeticError", "FloatingPointError", "RuntimeWarning", "AxisError")


def adjustments(scene: Scene, retyped: Container[Value]) -> Iterator[tuple[Value, Rewrite]]:
    """Let handlers catch TensorFlow's error too, or name the guess that there is nothing to catch."""
    for value in (each for each in scene.values if each in retyped and each.kind not in TENSORS):
        for caught in _caught_around(value):
            name = scopes.last_name(caught) if caught else ""
            if caught and name == "LinAlgError" and value.function.endswith(_SINGULAR):
                is_listed = isinstance(value.frame.module.parents[caught], ast.Tuple)
                template = "({it}, tf.errors.InvalidArgumentError)"
                guess = "that no matrix is singular" if is_listed else ""
                yield value, Rewrite([] if is_listed else [Wrap(caught, template)], guess=guess)
            elif _escapes(value, name):
                error = f"`{name}`" if name else "the error that `except` is there for"
                yield value, Rewrite(
                    guess=f"that {error} is never raised, since TensorFlow does not raise it"
                )


def _escapes(step: Value, caught: str) -> bool:
    """Whether a handler may have caught something from a step, and would no longer."""
    if step.op in (Op.INDEX, Op.STORE):
        return caught in _OF_INDICES
    if step.op not in (Op.CALL, Op.OPERATOR) or only_converts(step):
        return False
    name = step.function or (operation(step) if step.kind is Kind.NUMBER else "")
    silent = _SILENT if caught in _CATCH_ALL else _SILENT_IN_TENSORFLOW.get(caught, ())
    return caught in _OF_ARITHMETIC or name.startswith(silent)


def _caught_around(value: Value) -> Iterator[ast.expr | None]:
    """The types of error that the step's own function catches from it. None is a bare `except`."""
    inner = value.node
    for node in value.frame.module.ancestors(inner):
        for handler in node.handlers if isinstance(node, ast.Try) and inner in node.body else ():
            yield from handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        inner = node
