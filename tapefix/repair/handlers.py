"""`try` blocks that rely on what NumPy or Python raises, where TensorFlow raises another error or none."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from tapefix.graph.nodes import Operator, operator_of
from tapefix.graph.values import Kind, Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Wrap
from tapefix.repair.retyped import Rewrite
from tapefix.repair.scene import Scene

_SILENT_IN_TENSORFLOW = {
    "ValueError": ("math.sqrt", "math.log", "math.acos", "math.asin", "math.pow"),
    "OverflowError": ("math.exp", "math.pow"),
    "LinAlgError": ("numpy.linalg.cholesky", "scipy.linalg.cholesky"),
}
_SINGULAR = ("linalg.inv", "linalg.solve")


def adjustments(scene: Scene, retyped: Container[Value]) -> Iterator[tuple[Value, Rewrite]]:
    """Let handlers catch TensorFlow's error too, or name the guess that there is nothing to catch."""
    for value in scene.values:
        raises = value.op is Op.CALL or (value.op is Op.OPERATOR and value.kind is Kind.NUMBER)
        for caught in _caught_around(value) if raises and value in retyped else ():
            name = scopes.last_name(caught)
            if name == "LinAlgError" and value.function.endswith(_SINGULAR):
                is_listed = isinstance(value.frame.module.parents[caught], ast.Tuple)
                template = "({it}, tf.errors.InvalidArgumentError)"
                guess = "that no matrix is singular" if is_listed else ""
                yield value, Rewrite([] if is_listed else [Wrap(caught, template)], guess=guess)
            elif value.function.startswith(_SILENT_IN_TENSORFLOW.get(name, ())) or (
                name == "ZeroDivisionError" and operator_of(value) is Operator.DIVIDE
            ):
                yield value, Rewrite(
                    guess=f"that `{name}` is never raised, since TensorFlow gives NaN or infinity"
                )


def _caught_around(value: Value) -> Iterator[ast.expr]:
    """The types of error that the step's own function catches from it."""
    inner = value.node
    for node in value.frame.module.ancestors(inner):
        for handler in node.handlers if isinstance(node, ast.Try) and inner in node.body else ():
            yield from (
                handler.type.elts if isinstance(handler.type, ast.Tuple) else filter(None, [handler.type])
            )
        inner = node
