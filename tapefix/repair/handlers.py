"""`try` blocks that rely on what NumPy or Python raises, where TensorFlow raises another error or none."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from tapefix.graph.values import TENSORS, Kind, Op, Value
from tapefix.project import Module, scopes
from tapefix.project.caching import while_alive
from tapefix.repair.changes import Wrap
from tapefix.repair.retyped import Rewrite
from tapefix.repair.subgraph import Subgraph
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
_SPECIFIC = ("FloatingPointError", "RuntimeWarning", "OverflowError", "ZeroDivisionError", "LinAlgError")


def adjustments(subgraph: Subgraph, retyped: Container[Value]) -> Iterator[tuple[Value, Rewrite]]:
    """Let handlers catch TensorFlow's error too, or name the guess that there is nothing to catch."""
    for value in (each for each in subgraph.values if each in retyped and each.kind not in TENSORS):
        for caught in _caught_around(value):
            name = scopes.last_name(caught) if caught else ""
            if caught and name == "LinAlgError" and value.function.endswith(_SINGULAR):
                is_out_of_reach = not isinstance(value.frame.module.parents.get(caught), ast.ExceptHandler)
                template = "({it}, tf.errors.InvalidArgumentError)"
                guess = "that no matrix is singular" if is_out_of_reach else ""
                yield value, Rewrite([] if is_out_of_reach else [Wrap(caught, template)], guess=guess)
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


@while_alive
def _has_try(module: Module) -> bool:
    return any(isinstance(node, ast.Try) for node in module.parents)


def _caught_around(value: Value) -> Iterator[ast.expr | None]:
    """The types of error that are caught from a step. None is a bare `except`.

    Far from the step, outside both its function and the tape's block, only one of arithmetic is meant for it.
    """
    if not any(map(_has_try, {frame.module for frame in value.frame.chain()})):
        return
    inner: ast.AST | None = value.node
    blocks, is_inside = {tape.block for tape in value.context.recording} - {None}, True
    for frame in value.frame.chain():
        for node in frame.module.ancestors(inner) if inner else ():
            is_inside = is_inside and node not in blocks
            for handler in node.handlers if isinstance(node, ast.Try) and inner in node.body else ():
                for caught in handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]:
                    is_specific = caught is not None and scopes.last_name(caught) in _SPECIFIC
                    if frame is value.frame or (is_inside and blocks) or is_specific:
                        yield caught
            inner = node
        inner = frame.site
