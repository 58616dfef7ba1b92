"""The attributes and methods that Keras's objects have, and that unknown objects are taken to."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from tapefix.graph.nodes import Converter, name_of
from tapefix.graph.objects import (
    Argument,
    Call,
    Component,
    Dictionary,
    Instance,
    Items,
    Library,
    Native,
    Sequence,
)
from tapefix.graph.values import CONVERTS, FORWARD, RESHAPES, Edge, Kind, Op, Role, Value
from tapefix.interpreter import attributes, calls, containers, hooks, unresolved
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_layers, keras_metrics, keras_training, keras_weights, tensors
from tapefix.libraries.keras_families import Family, family
from tapefix.libraries.keras_state import KerasState
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

TRAINABLE = ("trainable_variables", "trainable_weights")
_ALL_WEIGHTS = ("variables", "weights")
WEIGHT_NAMES = ("kernel", "bias", "embeddings", "gamma", "beta", "recurrent_kernel", "depthwise_kernel")
_WEIGHT_ARGUMENTS = ("kernel", "bias", "recurrent", "embeddings", "depthwise", "pointwise", "gamma", "beta")
_PARTS = {
    "input": Component.INPUTS,
    "output": Component.OUTPUTS,
    "optimizer": Component.OPTIMIZER,
    "loss": Component.LOSS,
}
_PENALTY = RESHAPES | {Tag.PENALTY}
_PREDICTS = ("predict", "predict_on_batch")
_KEYWORDS = {"x", "weights", "batch_size", "verbose", "steps", "callbacks", "workers", "use_multiprocessing"}


@hooks.object_attribute
def _of_wrapped_list(m: Machine, layers: Value, name: str, node: ast.AST) -> Value | None:
    """Keras wraps a list of layers that it is given."""
    if name not in TRAINABLE or not isinstance(layers, Sequence):
        return None
    found = (each for layer in containers.leaves(layers) for each in keras_weights.of(m, layer, True))
    return m.sequence(node, found, False)


@hooks.inherited_attribute
def attribute(m: Machine, instance: Instance, name: str, node: ast.AST) -> Value | None:
    """An attribute that Keras, or `tf.Module`, gives an object."""
    kind = family(instance)
    if name in TRAINABLE or (name in _ALL_WEIGHTS and kind in (Family.MODEL, Family.LAYER)):
        return weights(m, instance, name, node)
    method = _METHODS.get(kind, {}).get(name) or (
        _METHODS[Family.LAYER].get(name) if kind is Family.MODEL else None
    )
    if kind and name == "__init__":
        method = keras_layers.initialise
    if method is not None:
        if name not in ("call", "__call__"):
            m.note_change(instance if name == "__init__" else None)  # most change the state of Keras
        return Native(m, node, lambda call: method(m, instance, call))
    if kind not in (Family.MODEL, Family.LAYER):
        return None
    if name in WEIGHT_NAMES and instance.cls is None:
        return _named_weight(m, instance, name, node)
    if name == "losses":
        return m.sequence(
            node,
            [
                regularisation(m, instance, node),
                *own_penalties(m, instance, node),
                *m.state(KerasState).added_losses,
            ],
            False,
        )
    layers = instance.parts.get(Component.LAYERS)
    if name == "layers" and isinstance(layers, Sequence):
        return m.sequence(
            node, [layer for layer in layers.items.values if not layer.symbolic], layers.items.exact
        )
    if name in ("metrics", "compiled_metrics") and Component.METRICS in instance.parts:
        compiled = keras_metrics.compiled(m, instance, node)
        return m.sequence(node, [compiled], False) if name == "metrics" else compiled
    return instance.parts.get(_PARTS[name]) if name in _PARTS else None


def unknown_attribute(m: Machine, given: Argument, name: str, node: ast.AST) -> Value | None:
    """An attribute of an unknown object whose name says that the object is a model."""
    holder = given.value
    if name in TRAINABLE:
        return weights(m, holder, name, node)
    if name == "minimize":
        return Native(m, node, lambda call: keras_training.minimize(m, holder, call))
    if name == "get_layer":
        return Native(m, node, lambda call: _get_layer(m, holder, call))
    if name == "compile":
        return Native(m, node, lambda call: keras_training.compile_unknown(m, holder, call))
    if name not in (*_PREDICTS, "get_weights", "set_weights"):
        return None
    # Many classes have these methods, and the project's own may well be differentiable.
    if any(
        each.classes_with(name) for each in m.project.modules_mentioning(f"def {name}(", m.frame.module.path)
    ):
        return None
    if isinstance(holder.callee, Library) and holder.op is Op.OPAQUE:
        return None
    method = _METHODS[Family.MODEL if name in _PREDICTS else Family.LAYER][name]

    def run(call: Call) -> Value:
        numbers = all(value.kind is Kind.NUMBER for value, _ in call.positional[1:])
        if numbers and call.keywords.keys() <= _KEYWORDS:
            return method(m, holder, call)
        return unresolved.call(m, attributes.unknown(m, given, name, node), call)

    return Native(m, node, run)


@hooks.attribute_stored
def _rebind_weight(m: Machine, layer: Value, name: str, tensor: Value) -> None:
    """`layer.kernel = tensor`, after which the layer computes with that tensor and passes on its gradient."""
    of_keras = layer.kind is Kind.UNKNOWN or (isinstance(layer, Instance) and layer.cls is None)
    if not (of_keras and tensor.edges and m.context.recording and name.lstrip("_") in WEIGHT_NAMES):
        return
    while layer.kind is Kind.UNKNOWN and layer.owner is not None and not isinstance(layer.owner, Instance):
        layer = layer.owner
    holder = (
        layer.owner if layer.kind is Kind.UNKNOWN and name_of(layer) == "layers" and layer.owner else layer
    )
    for variable in keras_weights.of(m, holder):
        earlier = [variable.changed] if variable.changed and variable.changed.op is Op.PACK else []
        variable.changed = m.make(Kind.SEQUENCE, Op.PACK, tensor.node, map(Edge, [*earlier, tensor]))


def weights(m: Machine, holder: Value, name: str, node: ast.AST) -> Sequence:
    """A model's list of weights."""
    return m.sequence(node, keras_weights.of(m, holder, trainable=name in TRAINABLE), False)


def _named_weight(m: Machine, layer: Instance, name: str, node: ast.AST) -> Value:
    """One of the weights of one of Keras's own layers, which are otherwise not told apart."""
    named = m.state(KerasState).named_weights
    if (layer, name) not in named:
        every = keras_weights.own(m, layer)
        rank = {"kernel": 2, "bias": 1}.get(name) if layer.library.endswith(".Dense") else None
        named[layer, name] = m.make(
            Kind.VARIABLE, Op.JOIN, node, [Edge(every)], rank, every.dtype, every.tags, every
        )
    return named[layer, name]


def regularisation(m: Machine, model: Value, node: ast.AST) -> Value:
    """The penalties that a model's regularisers compute from its weights."""
    edges = [Edge(value, role=Role.WEIGHTS) for value in keras_weights.of(m, model)]
    return m.make(Kind.TENSOR, Op.ENTER, node, edges, 0, m.floatx, frozenset({Tag.REGULARISER}))


def own_penalties(m: Machine, model: Value, node: ast.AST) -> list[Value]:
    """The penalties of those of a model's regularisers that are the project's own code."""
    terms = []
    for regulariser, weights in own_code_on(m, model, "regularizer"):
        penalty = containers.pack(m, calls.call(m, regulariser, Call.of(node, weights)))
        terms.append(m.make(Kind.TENSOR, Op.ENTER, node, [Edge(penalty)], 0, weights.dtype, _PENALTY))
    return terms


def own_code_on(m: Machine, model: Value, part: str) -> Iterator[tuple[Value, Value]]:
    """Each "regularizer" or "constraint" of a model that is the project's code, with its weights."""
    for weights in keras_weights.of(m, model):
        given = [weights.attributes.get(part)] if weights.attributes else []
        if weights.op is Op.WEIGHTS and isinstance(weights.owner, Instance) and weights.owner.cls is None:
            given += (weights.owner.made.value(None, f"{name}_{part}") for name in _WEIGHT_ARGUMENTS)
        yield from ((code, weights) for code in given if code and keras_layers.is_own_code(code))


def _add(m: Machine, model: Instance, call: Call) -> Value:
    layers, layer = model.parts.get(Component.LAYERS), call.value(0, "layer")
    if isinstance(layers, Sequence) and layer is not None:
        exact = layers.items.exact and layers.context.laps == m.context.laps
        m.change(layers, layers.store, "items", Items((*layers.items.values, layer), exact))
    return m.constant(call.node, None)


def _add_weight(m: Machine, layer: Instance, call: Call) -> Value:
    rank = keras_layers.rank_of(call.value(None, "shape"))
    dtype = keras_weights.dtype_of(m, layer) if call.const(None, "dtype") is None else None
    tags = keras_weights.KERAS | ({Tag.FROZEN} if call.const(None, "trainable") is False else set())
    variable = Value(m, Kind.VARIABLE, Op.GIVEN, call.node, (), rank, dtype, tags=tags, owner=layer)
    variable.attributes = {
        name: given.value for name, given in call.keywords.items() if name in ("regularizer", "constraint")
    }
    added = layer.parts.get(Component.ADDED)
    earlier = added.items.values if isinstance(added, Sequence) else ()
    layer.parts[Component.ADDED] = m.sequence(call.node, [*earlier, variable], False)
    return variable


def add_loss(m: Machine, layer: Instance, call: Call) -> Value:
    """Add a term to the losses of the forward pass that is under way."""
    given = call.get(0, "loss", "losses")
    if given is not None and m.context.recording and not m.context.untaken:
        m.note_change()
        value = containers.pack(m, given.value)
        if value.kind is not Kind.OBJECT:
            term = m.make(
                Kind.TENSOR,
                Op.ENTER,
                call.node,
                [Edge(value, Effect.LIVE, Role.OPERAND, given.expr)],
                tags=_PENALTY,
            )
            m.state(KerasState).added_losses = [
                old for old in m.state(KerasState).added_losses if old.context.recording & m.context.recording
            ] + [term]
    return m.constant(call.node, None)


def _predict(m: Machine, model: Value, call: Call) -> Value:
    given = call.get(0, "x")
    if given is None:
        return m.given(call.node)
    if isinstance(model, Instance) and m.context.recording:
        with m.eagerly():
            output = calls.call(m, model, Call(call.node, [given]))
    else:
        edges = [Edge(containers.pack(m, given.value), Effect.LIVE, Role.OPERAND, given.expr)]
        edges += [Edge(value, role=Role.WEIGHTS) for value in keras_weights.of(m, model)]
        output = m.make(Kind.UNKNOWN, Op.MODEL, call.node, edges, None, m.floatx, FORWARD, callee=model)

    def as_array(value: Value) -> Value:
        if isinstance(value, Sequence):
            return m.sequence(call.node, map(as_array, value.items.values), value.items.exact)
        if isinstance(value, Dictionary):
            return Dictionary(m, call.node, {key: as_array(item) for key, item in value.entries.items()})
        edges = [Edge(containers.pack(m, value), Effect.CUT, Role.WHOLE)]
        return m.make(
            Kind.ARRAY, Op.PREDICT, call.node, edges, value.rank, value.dtype, CONVERTS, callee=model
        )

    return as_array(output)


def _evaluate(m: Machine, model: Instance, call: Call) -> Value:
    """The loss as Keras reports it, which is the reading of a metric."""
    if not m.context.recording:
        return keras_training.evaluate(m, model, call)
    operands = [*(containers.pack(m, value) for value, _ in call.arguments), *keras_weights.of(m, model)]
    edges = [Edge(each, Effect.FLAT) for each in operands]
    return m.make(Kind.UNKNOWN, Op.MODEL, call.node, edges, tags=frozenset({Tag.METRIC}), callee=model)


def _get_weights(m: Machine, model: Value, call: Call) -> Value:
    variables = keras_weights.of(m, model)
    return m.sequence(
        call.node,
        [tensors.detach(m, Argument(v), call.node, Converter.GET_WEIGHTS) for v in variables],
        False,
    )


def _set_weights(m: Machine, model: Value, call: Call) -> Value:
    for variable in keras_weights.of(m, model):
        tensors.assign(m, variable, call.get(0, "weights"), call.node)
    return m.constant(call.node, None)


def _get_layer(m: Machine, model: Value, call: Call) -> Value:
    return Value(m, Kind.UNKNOWN, Op.GIVEN, call.node, owner=model)


def _call(m: Machine, layer: Instance, call: Call) -> Value:
    return keras_layers.forward(m, layer, call)


def _nothing(m: Machine, model: Instance, call: Call) -> Value:
    return m.given(call.node)


_METHODS: dict[Family | None, dict[str, Callable[..., Value]]] = {
    Family.LAYER: {
        "__call__": lambda m, layer, call: keras_layers.call(m, layer, call),
        "call": _call,
        "add_weight": _add_weight,
        "add_variable": _add_weight,
        "add_loss": add_loss,
        "get_weights": _get_weights,
        "set_weights": _set_weights,
        **dict.fromkeys(("build", "add_metric", "get_config", "count_params", "reset_states"), _nothing),
    },
    Family.MODEL: {
        "add": _add,
        "get_layer": _get_layer,
        **dict.fromkeys(_PREDICTS, _predict),
        "compile": lambda m, model, call: keras_training.compile_model(m, model, call),
        "compute_loss": lambda m, model, call: keras_training.compute_loss(m, model, call),
        "compiled_loss": lambda m, model, call: keras_training.compiled_loss(m, model, call),
        **dict.fromkeys(
            ("fit", "fit_generator", "train_on_batch"),
            lambda m, model, call: keras_training.fit(m, model, call),
        ),
        "train_step": lambda m, model, call: keras_training.train_step(m, model, call),
        "test_step": lambda m, model, call: keras_training.test_step(m, model, call),
        "compute_metrics": lambda m, model, call: keras_metrics.compute(m, model, call),
        **dict.fromkeys(("summary", "save", "save_weights", "load_weights"), _nothing),
        **dict.fromkeys(("evaluate", "test_on_batch"), _evaluate),
    },
    Family.LOSS: {
        "__call__": lambda m, loss, call: keras_layers.call(m, loss, call),
        "call": lambda m, loss, call: keras_layers.call_loss(m, loss, call, inherited=True),
    },
    Family.METRIC: {
        "add_weight": _add_weight,
        "add_variable": _add_weight,
        "update_state": lambda m, metric, call: keras_layers.measure(m, metric, call),
        "result": lambda m, metric, call: keras_layers.measure(m, metric, call),
    },
    Family.OPTIMIZER: {
        "minimize": lambda m, optimizer, call: keras_training.minimize(m, optimizer, call),
        "apply_gradients": _nothing,
    },
}
