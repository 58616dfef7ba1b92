"""Losses, metrics, layers, regularisers and constraints that Keras is handed in a way that was not seen."""

from __future__ import annotations

import ast

from tapefix.graph.objects import Call, Class, Function
from tapefix.graph.values import Kind, Op, Value
from tapefix.interpreter import calls, classes, functions
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_metrics, keras_training
from tapefix.libraries.keras_families import Family, family, family_of
from tapefix.project import Module

_LIBRARIES = ("keras", "tensorflow", "tf_keras")
_MODULES = ("losses", "metrics", "regularizers", "constraints")
_ENTRY_POINTS: dict[Family | None, str] = {
    Family.LOSS: "call",
    Family.LAYER: "call",
    Family.METRIC: "update_state",
}
_BASES = ("Loss", "Metric", "Regularizer", "Constraint")


def classes_in(module: Module) -> list[ast.ClassDef]:
    """The top-level classes that seem to derive straight from one of Keras's parts."""

    def is_part(base: ast.expr) -> bool:
        full = module.imported(base)
        *_, home, name = ["", *full.split(".")]
        return (home in _MODULES or name in _BASES) and (not home or full.startswith(_LIBRARIES))

    return [
        each for each in module.tree.body if isinstance(each, ast.ClassDef) and any(map(is_part, each.bases))
    ]


def entry_point(m: Machine, part: Value) -> Function | None:
    """The function by which Keras would run a part."""
    if not isinstance(part, Class):
        return functions.underlying(part)
    library = classes.library_of(m, part)
    if library.startswith(("keras.regularizers.", "keras.constraints.")):
        name = "__call__"
    else:
        name = _ENTRY_POINTS.get(family_of(library), "")
    return functions.underlying(classes.member(m, part, name))


def is_loss(m: Machine, part: Value) -> bool:
    """Whether a part is a subclass of `Loss`."""
    return isinstance(part, Class) and family_of(classes.library_of(m, part)) is Family.LOSS


def check(m: Machine, part: Value) -> None:
    """Run a function or a class as Keras would. Only a `Loss` is known to need a gradient."""
    function = entry_point(m, part)
    if function is None:
        return
    node, spec = function.definition, function.definition.args
    required = len(spec.posonlyargs) + len(spec.args) - len(spec.defaults)
    if not isinstance(part, Class):
        if required == 2:  # labels and outputs; a function of one argument may as well make a loss
            calls.call(m, part, _batch(m, node))
        return
    instance = classes.bare_instance(m, part)
    if is_loss(m, part):
        keras_training.check_loss(m, instance, node, part.name)
    elif family(instance) is Family.METRIC:
        keras_metrics.feed(m, instance, _batch(m, node))
    elif family(instance) is Family.LAYER:
        inputs = m.make(Kind.UNKNOWN, Op.ENTER, node, ())
        calls.call(m, instance, Call.of(node, inputs, *(m.given(node) for _ in range(required - 2))))
    else:
        calls.call(m, instance, Call.of(node, m.given(node, Kind.VARIABLE, None, m.floatx)))


def _batch(m: Machine, node: ast.AST) -> Call:
    return Call.of(
        node, *(m.make(Kind.TENSOR, Op.ENTER, node, (), None, dtype) for dtype in (None, m.floatx))
    )
