"""Making and calling Keras's layers, models, losses and metrics."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from functools import cache

from tapefix import limits
from tapefix.graph.nodes import name_of
from tapefix.graph.objects import (
    Argument,
    Call,
    Choice,
    Class,
    Component,
    Dictionary,
    Instance,
    Items,
    Sequence,
)
from tapefix.graph.values import FORWARD, RESHAPES, SUMS, Edge, Elsewhere, Kind, Op, Role, Value
from tapefix.graph.walks import reachable
from tapefix.interpreter import attributes, calls, classes, containers, functions, hooks, repetition
from tapefix.interpreter.branches import join
from tapefix.interpreter.control import Visits
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_metrics, keras_models, keras_names, keras_weights
from tapefix.libraries.keras_families import Family, family, family_of
from tapefix.libraries.keras_state import Done, KerasState
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_KEEP_RANK = (
    "Dense",
    "Activation",
    "Dropout",
    "Normalization",
    "ReLU",
    "ELU",
    "Softmax",
    "Noise",
    "Rescaling",
)
_FIXED_RANK = {"Flatten": 2, "Global": 2, "1D": 3, "2D": 4, "3D": 5}
_SEVERAL_OUTPUTS = frozenset({"return_state", "return_attention_scores"})


@hooks.library_base
def _base_name(m: Machine, cls: Class, bases: list[Value]) -> str | None:
    """An undefined `Model` or `Layer` is Keras's, and so is the base of a class with a `call`."""
    for base in bases:
        is_undefined = base.op is Op.UNDEFINED or (base.owner is not None and base.owner.op is Op.UNDEFINED)
        if is_undefined and name_of(base) == "Layer":
            return "keras.layers.Layer"
        if base.op is Op.UNDEFINED and name_of(base) == "Model":
            return "keras.Model"
    return "keras.Model" if bases and classes.member(m, cls, "call") is not None else None


@hooks.star_export
def _is_export(module: str, name: str) -> bool | None:
    """Whether `from keras.layers import *` or its like would bind a class name."""
    if module == "keras.models":
        return name in ("Model", "Sequential", "load_model")
    camel = name[0].isupper() and not name.isupper() and not hasattr(builtins, name)
    optimizer = name in ("Adam", "RMSprop", "Adagrad", "Nadam", "Model", "Sequential")
    return (name in ("LSTM", "GRU") or camel) and not optimizer if module == "keras.layers" else None


@hooks.instance_call
def _call_if_keras(m: Machine, instance: Instance, given: Call) -> Value | None:
    return call(m, instance, given) if family(instance) else None


@hooks.library_call
def construct(m: Machine, name: str, call: Call) -> Value | None:
    """An instance of one of Keras's own classes, or None if the name is not one."""
    if name.startswith("keras.") and name.endswith(".Input"):
        shape = call.value(0, "shape")
        return m.add(Value(m, Kind.TENSOR, Op.GIVEN, call.node, (), rank_of(shape, 1), symbolic=True))
    if not family_of(name):
        return None
    instance = m.instance(None, name, call)
    initialise(m, instance, call)
    return instance


def rank_of(shape: Value | None, leading: int = 0) -> int | None:
    """The rank that a shape gives, after some leading axes."""
    return leading + len(shape.items.values) if isinstance(shape, Sequence) and shape.items.exact else None


def initialise(m: Machine, instance: Instance, call: Call) -> Value:
    """What Keras's own `__init__` does."""
    instance.made, node = call, call.node
    inputs, outputs = call.value(0, "inputs"), call.value(1, "outputs")
    if instance.library.endswith("Sequential"):
        layers = call.get(0, "layers")
        instance.parts[Component.LAYERS] = Sequence(
            m, node, containers.contents(m, layers, node) if layers else Items((), True)
        )
    elif instance.library.endswith(("Model", "Functional")) and inputs and outputs:
        instance.parts.update({Component.INPUTS: inputs, Component.OUTPUTS: outputs})
        steps = _steps_to(outputs)
        used = [step.callee for step in steps if step.op is Op.MODEL and step.callee]
        lenders = [_lender(step) for step in steps if not step.symbolic]
        instance.parts[Component.SHARED] = m.sequence(node, [*used, *filter(None, lenders)], False)
    elif instance.library.endswith("load_model") and (custom := call.value(1, "custom_objects")):
        instance.parts[Component.CUSTOM] = custom
    elif family(instance) is Family.LAYER:
        wrapped = [
            value
            for value, _ in call.arguments
            if isinstance(value, Instance) and family(value) is Family.LAYER
        ]
        instance.parts.update({Component.SHARED: m.sequence(node, wrapped, False)} if wrapped else {})
    return m.constant(node, None)


def _steps_to(outputs: Value) -> list[Value]:
    """The values of a functional model's blueprint, from its inputs to its outputs."""

    def earlier(step: Value) -> Iterator[Value]:
        for value in (edge.value for edge in step.edges):
            if value.symbolic or (value.kind is Kind.UNKNOWN and name_of(value) in ("output", "outputs")):
                yield value

    return sorted(reachable(containers.leaves(outputs), earlier), key=lambda value: value.id)


def _lender(value: Value) -> Value | None:
    """The model that `model.get_layer(...).output` and its like are taken from."""
    while (holder := value.owner or value.callee) is not None:
        value = holder
    return value if value.kind is Kind.UNKNOWN or isinstance(value, Instance) else None


def call(m: Machine, instance: Instance, given: Call) -> Value:
    """What Keras's own `__call__` does."""
    kind, node = family(instance), given.node
    if kind is Family.LOSS:
        return call_loss(m, instance, given)
    if kind is Family.METRIC and (update := attributes.method(m, instance, "update_state", node)):
        calls.call(m, update, given)
        keras_metrics.read(m, instance, node)
    if kind in (Family.METRIC, Family.OPTIMIZER):
        return measure(m, instance, given)
    if any(leaf.symbolic for value, _ in given.arguments for leaf in containers.leaves(value)):
        return builtin_call(m, instance, given)
    build(m, instance)
    state = m.state(KerasState)
    outer = state.training
    state.training = given.keywords.get("training") or outer  # Keras hands it down to inner layers
    try:
        own = attributes.method(m, instance, "call", node)
        output = forward(m, instance, given) if own is None else _call_own(m, instance, own, given)
    finally:
        state.training = outer
    regulariser = instance.made.value(None, "activity_regularizer")
    if regulariser and m.context.recording and is_own_code(regulariser):
        keras_models.add_loss(m, instance, Call.of(node, calls.call(m, regulariser, Call.of(node, output))))
    return output


def is_own_code(value: Value) -> bool:
    """Whether a function or a callable object is the project's."""
    return value.cls is not None if isinstance(value, Instance) else functions.underlying(value) is not None


@handles("keras.activations.get", "keras.losses.get", "keras.metrics.get", "keras.regularizers.get")
def _get(m: Machine, call: Call) -> Value | None:
    given = call.value(0, "identifier")
    found = keras_names.resolve(m, given) if given else None
    return found if found and is_own_code(found) else None


def _call_own(m: Machine, layer: Instance, own: Value, given: Call) -> Value:
    dtype = keras_weights.dtype_of(m, layer)
    positional = [Argument(enter(m, argument, given.node, dtype)) for argument in given.positional]
    keywords = dict(given.keywords)
    function = functions.underlying(own)
    parameters = [parameter.arg for parameter in function.definition.args.args] if function else []
    training = m.state(KerasState).training
    if training is not None and "training" in parameters[len(positional) + 1 :]:
        keywords["training"] = Argument(training.value)
    return calls.call(m, own, Call(given.node, positional, keywords, given.spread))


def _call_wrapped(m: Machine, wrapper: Instance, first: Argument, node: ast.AST) -> Value | None:
    """The output of an `RNN` or a `TimeDistributed` whose inner layer is the project's own."""
    inner = wrapper.made.value(0, "cell", "layer")
    if not isinstance(inner, Instance) or inner.cls is None or "return_state" in wrapper.made.keywords:
        return None
    step = m.make(Kind.TENSOR, Op.ENTER, node, [Edge(containers.pack(m, first.value), expr=first.expr)])
    if wrapper.library.endswith(".RNN"):
        state: Value = m.sequence(node, [m.given(node, Kind.TENSOR)], False)
        for _ in range(limits.FED_BACK):
            both = Argument(calls.call(m, inner, Call.of(node, step, state)))
            output, state = containers.unpack(m, both, 2, None, node)
    else:
        output = calls.call(m, inner, Call.of(node, step))
    return m.make(Kind.TENSOR, Op.ENTER, node, [Edge(containers.pack(m, output))])


def build(m: Machine, layer: Instance) -> None:
    """Run a layer's own `build`, unless that has been done."""
    if layer.cls is None or Done.BUILD in layer.tried:
        return
    layer.tried.add(Done.BUILD)
    m.note_change(layer)
    own = attributes.method(m, layer, "build", layer.node)
    function = functions.underlying(own)
    calls_so_far = m.calls_of.get(function.definition, ()) if function else ()
    if own and function and not any(frame.receiver is layer for frame in calls_so_far):
        with m.beforehand(m.frame.scope):
            functions.call_bare(m, own, layer.node)


def enter(m: Machine, given: Argument, node: ast.AST, dtype: str | None, label: bool = False) -> Value:
    """An argument as a framework hands it on: arrays have become tensors, and floats have `dtype`."""
    value = given.value
    if isinstance(value, Sequence) and value.items.exact and not value.fields:
        items = [enter(m, Argument(item), node, dtype, label) for item in value.items.values]
        return m.sequence(node, items, True, value.container)
    if value.kind is Kind.ARRAY or value.kind is Kind.TENSOR or (label and value.kind is not Kind.OBJECT):
        floating = value.dtype is not None and value.dtype.startswith("float")
        dtype, same = dtype if floating and dtype else value.dtype, (
            value if value.kind is Kind.TENSOR else None
        )
        edges = [Edge(value, expr=given.expr, label=label)]
        return m.make(Kind.TENSOR, Op.ENTER, node, edges, value.rank, dtype, RESHAPES, same)
    return value


def forward(m: Machine, instance: Instance, given: Call) -> Value:
    """The forward pass of a layer or a model whose `call` is Keras's own."""
    first, node = given.get(0, "inputs"), given.node
    layers = instance.parts.get(Component.LAYERS)
    if first and isinstance(layers, Sequence) and layers.items.values:
        for layer in layers.items.values:
            if not (layer.symbolic or isinstance(layer, Instance) and layer.library.endswith("InputLayer")):
                first = Argument(calls.call(m, layer, Call(node, [first])))
        return first.value
    if first and Component.OUTPUTS in instance.parts and (replayed := _visit(m, instance, first, given)):
        return replayed
    function = instance.made.value(0, "function") if instance.library.endswith(".Lambda") else None
    if first and function:
        return calls.call(m, function, Call.of(node, enter(m, first, node, m.floatx)))
    if first and family(instance) is Family.LAYER and (wrapped := _call_wrapped(m, instance, first, node)):
        return wrapped
    result = builtin_call(m, instance, given)
    position = {"Activation": 0, "Dense": 1}.get(instance.library.rpartition(".")[2])
    activation = instance.made.value(position, "activation")
    activation = activation and keras_names.resolve(m, activation)
    return (
        calls.call(m, activation, Call.of(node, result))
        if activation and functions.underlying(activation)
        else result
    )


def builtin_call(m: Machine, layer: Instance, given: Call) -> Value:
    """One step through a layer whose inside is not followed."""
    effect, has_one_output, keeps_rank, fixed_rank = _traits(layer.library)
    edges = [
        Edge(containers.pack(m, value), effect, Role.ARGUMENT, expr, parameter=key)
        for key, (value, expr) in given.keywords.items()
    ]
    edges[:0] = [
        Edge(containers.pack(m, value), effect, Role.OPERAND, expr) for value, expr in given.positional
    ]
    rank = edges[0].value.rank if edges and edges[0].value.kind is not Kind.SEQUENCE else None
    edges += [Edge(given.spread)] if given.spread else []
    edges += [Edge(weights, role=Role.WEIGHTS) for weights in keras_weights.of(m, layer)]
    options = (*layer.made.keywords, *given.keywords)
    single = has_one_output and layer.cls is None and _SEVERAL_OUTPUTS.isdisjoint(options)
    if not keeps_rank:
        rank = None if "keepdims" in layer.made.keywords else fixed_rank
    kind, rank = (Kind.TENSOR, rank) if single else (Kind.UNKNOWN, None)
    return m.make(
        kind, Op.MODEL, given.node, edges, rank, keras_weights.dtype_of(m, layer), FORWARD, callee=layer
    )


@cache
def _traits(library: str) -> tuple[Effect, bool, bool, int | None]:
    """What a class does to its input's gradient, whether it gives one tensor, and of its rank or of which."""
    name = library.rpartition(".")[2]
    is_single = family_of(library) is Family.LAYER and not name.endswith(("Cell", "RNN", "Bidirectional"))
    rank = next((rank for part, rank in _FIXED_RANK.items() if part in name and "LSTM" not in name), None)
    return Effect.FLAT if name == "Embedding" else Effect.LIVE, is_single, name.endswith(_KEEP_RANK), rank


def _visit(m: Machine, model: Instance, first: Argument, given: Call) -> Value | None:
    """Replay a model as often as a function would be followed. Models inside models multiply the work."""
    visits = m.visits.setdefault((given.node, model, m.context.traced), Visits())
    if visits.are_enough:
        return repetition.again(m, visits, given)
    return repetition.visit(m, visits, _replay, model, first, given.node)[0]


def _replay(m: Machine, model: Instance, first: Argument, node: ast.AST) -> Value | None:
    """Run a functional model's blueprint on real inputs, if all of it is known."""
    placeholders = list(containers.leaves(model.parts[Component.INPUTS]))
    inputs = [first]
    if isinstance(first.value, (Sequence, Dictionary)) or len(placeholders) > 1:
        values = list(containers.leaves(first.value))
        whole = Argument(containers.pack(m, first.value))
        inputs = (
            list(map(Argument, values)) if len(values) == len(placeholders) else [whole] * len(placeholders)
        )
    actual: dict[Value, Value] = {}
    for placeholder, given in zip(placeholders, inputs, strict=True):
        edges = [Edge(given.value, expr=given.expr)]
        actual[placeholder] = m.make(Kind.TENSOR, Op.ENTER, node, edges, placeholder.rank)
    steps = [step for step in _steps_to(model.parts[Component.OUTPUTS]) if step not in actual]
    if any(not step.symbolic or not step.edges for step in steps):
        return None

    def real(value: Value) -> Value:
        if isinstance(value, Sequence):
            return m.sequence(node, map(real, value.items.values), value.items.exact)
        if isinstance(value, Dictionary):
            return Dictionary(m, node, {key: real(item) for key, item in value.entries.items()})
        if isinstance(value, Choice):
            return join(m, node, map(real, value.options))
        return actual.get(value, value)

    for step in steps:
        m.steps -= 1
        if step.op is Op.MODEL and step.callee:
            operands = [edge for edge in step.edges if edge.role in (Role.OPERAND, Role.ARGUMENT)]
            positional = [Argument(real(edge.value)) for edge in operands if edge.role is Role.OPERAND]
            keywords = {edge.parameter: Argument(real(edge.value)) for edge in operands if edge.parameter}
            actual[step] = calls.call(m, step.callee, Call(node, positional, keywords))
        elif step.op is Op.PACK:
            actual[step] = m.sequence(
                node, [real(edge.value) for edge in step.edges], step.length is not None
            )
        else:
            edges = [
                Edge(containers.pack(m, real(edge.value)), _in_graph(edge.effect)) for edge in step.edges
            ]
            site = Elsewhere(step.frame, m.context)
            copy = Value(
                site, step.kind, Op.ENTER, step.node, tuple(edges), step.rank, step.dtype, entry=step.entry
            )
            actual[step] = m.add(copy)
    return real(model.parts[Component.OUTPUTS])


def _in_graph(effect: Effect) -> Effect:
    return Effect.LIVE if effect is Effect.CUT else effect


def call_loss(m: Machine, loss: Instance, given: Call, inherited: bool = False) -> Value:
    """A loss's value, or with `inherited` what the `call` of its base class in Keras gives."""
    node = given.node
    truth, estimate = given.get(0, "y_true"), given.get(1, "y_pred")
    weight = given.get(2, "sample_weight")
    own = (None if inherited else attributes.method(m, loss, "call", node)) or wrapped_function(loss)
    operands = [(argument, argument is not estimate) for argument in (truth, estimate, weight) if argument]
    edges = [
        Edge(containers.pack(m, value), Effect.LIVE, Role.OPERAND, expr, label)
        for (value, expr), label in operands
    ]
    tags = frozenset({Tag.LOSS})
    if own and truth and estimate:
        entered = [enter(m, truth, node, m.floatx, label=True), enter(m, estimate, node, m.floatx)]
        each = containers.pack(m, calls.call(m, own, Call.of(node, *entered)))
        edges, tags = [Edge(each), *edges[2:]], SUMS
    elif loss.made.const(None, "from_logits") and "Categorical" in loss.library:
        tags |= {Tag.SOFTMAX}
    edges += [Edge(given.spread)] if given.spread else []
    rank = 0 if "reduction" not in loss.made.keywords and loss.cls is None and not inherited else None
    return m.make(
        Kind.TENSOR, Op.MODEL, node, edges, rank, keras_weights.dtype_of(m, loss), tags, callee=loss
    )


def wrapped_function(wrapper: Instance) -> Value | None:
    """The project's function inside a `LossFunctionWrapper` or a `MeanMetricWrapper`."""
    function = wrapper.made.value(0, "fn") if wrapper.library.endswith("Wrapper") else None
    return function if function and is_own_code(function) else None


def measure(m: Machine, metric: Instance, given: Call) -> Value:
    """Feed a metric, or read it: it keeps its total in variables, so no gradient comes out."""
    m.note_change(metric)
    edges = [
        Edge(containers.pack(m, value), Effect.FLAT, Role.OPERAND, expr) for value, expr in given.arguments
    ]
    if not edges and (fed := metric.parts.get(Component.FED)) is not None:
        return fed
    value = m.make(Kind.TENSOR, Op.MODEL, given.node, edges, tags=frozenset({Tag.METRIC}), callee=metric)
    metric.parts[Component.FED] = value
    return value
