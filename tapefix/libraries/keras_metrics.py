"""The metrics that a model was compiled with. They give no gradient, but are traced as its loss is."""

from __future__ import annotations

import ast

from tapefix.graph.objects import Call, Component, Instance, Native
from tapefix.graph.values import RESHAPES, Edge, Kind, Op, Value
from tapefix.interpreter import attributes, calls, containers
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_layers
from tapefix.libraries.keras_families import Family, family


def runs_own_code(metric: Value) -> bool:
    """Whether a metric is the project's function or class, or Keras's wrapper around such a function."""
    wraps = isinstance(metric, Instance) and keras_layers.wrapped_function(metric) is not None
    return wraps or keras_layers.is_own_code(metric)


def feed(m: Machine, metric: Value, call: Call) -> None:
    """Hand one metric the labels and the outputs of a batch, and read it."""
    if not (isinstance(metric, Instance) and family(metric) is Family.METRIC):
        calls.call(m, metric, call)
        return
    update = attributes.method(m, metric, "update_state", call.node) or keras_layers.wrapped_function(metric)
    if update is not None:
        calls.call(m, update, call)
    read(m, metric, call.node)


def read(m: Machine, metric: Instance, node: ast.AST) -> None:
    """Run a metric's own `result`."""
    if (result := attributes.method(m, metric, "result", node)) is not None:
        calls.call(m, result, Call(node))


def compute(m: Machine, model: Instance, call: Call) -> Value:
    """`model.compute_metrics(x, y, y_pred)`."""
    return _update(m, model, call.value(1, "y"), call.value(2, "y_pred"), call.node)


def compiled(m: Machine, model: Instance, node: ast.AST) -> Value:
    """The object through which a custom step feeds all of a model's metrics."""

    def update_state(call: Call) -> Value:
        return _update(m, model, call.value(0, "y_true"), call.value(1, "y_pred"), call.node)

    metrics = Instance(m, None, "", Call(node))
    metrics.fields["update_state"] = Native(m, node, update_state)
    return metrics


def _update(m: Machine, model: Instance, labels: Value | None, output: Value | None, node: ast.AST) -> Value:
    if Component.METRICS in model.parts and labels is not None and output is not None:
        for metric in containers.leaves(model.parts[Component.METRICS]):
            # Keras 3 does not cast the labels for a metric, as it does for a loss.
            given = _tensor(m, labels, node, labels.dtype), _tensor(m, output, node, m.floatx)
            feed(m, metric, Call.of(node, *given))
    return m.given(node)


def _tensor(m: Machine, structure: Value, node: ast.AST, dtype: str | None) -> Value:
    """Any one of the tensors in a structure."""
    leaves = list(containers.leaves(structure))
    rank = leaves[0].rank if len(leaves) == 1 else None
    return m.make(Kind.TENSOR, Op.ENTER, node, map(Edge, leaves), rank, dtype, RESHAPES)
