"""The tapes that users never write: `fit`, `optimizer.minimize`, and losses that stand alone."""

from __future__ import annotations

import ast
from contextlib import AbstractContextManager

from tapefix.graph.nodes import ContainerType
from tapefix.graph.objects import Argument, Call, Component, Dictionary, Instance, Recorder, Sequence
from tapefix.graph.tapes import Request, Tape
from tapefix.graph.values import RESHAPES, SUMS, Edge, Kind, Op, Value
from tapefix.interpreter import attributes, calls, containers, functions, unresolved
from tapefix.interpreter.branches import truth
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_metrics, keras_models, keras_names, keras_parts, keras_weights, tapes
from tapefix.libraries.keras_state import Done, KerasState
from tapefix.project import scopes

_FITS = ("fit", "fit_generator", "train_on_batch")


def compile_model(m: Machine, model: Instance, call: Call) -> Value:
    """Remember a model's loss and optimizer until it is trained."""
    if m.context.untaken:
        return m.given(call.node)
    m.note_change()
    if call.spread is None:
        model.parts[Component.LOSS] = m.constant(call.node, None)
    for position, (name, part) in enumerate((("optimizer", Component.OPTIMIZER), ("loss", Component.LOSS))):
        if (value := call.value(position, name)) is not None:
            model.parts[part] = keras_names.resolve(m, value)
    # The third place is that of `metrics` in Keras 2, and the fourth in Keras 3.
    given = [*call.positional[2:4], call.get(None, "metrics"), call.get(None, "weighted_metrics")]
    leaves = (
        keras_names.resolve(m, leaf) for each in given if each for leaf in containers.leaves(each.value)
    )
    model.parts.pop(Component.METRICS, None)
    if own := list(filter(keras_metrics.runs_own_code, leaves)):
        model.parts[Component.METRICS] = m.sequence(call.node, own, False)
    eagerly = call.value(None, "run_eagerly")
    model.parts[Component.COMPILED] = m.truth(call.node, truth(eagerly) if eagerly else False)
    model.tried -= {Done.FIT, Done.EVALUATE}
    if call.arguments or model.cls is not None:  # or else it has nothing to train with
        m.state(KerasState).compiled.append(model)
    return m.given(call.node)


def compile_unknown(m: Machine, holder: Value, call: Call) -> Value:
    """`compile` on an object of unknown class, which is a Keras model if it is given a loss."""
    if not call.keywords.keys().isdisjoint(("loss", "metrics")) and not m.frame.module.is_for_pytorch:
        compile_model(m, Instance(m, None, "keras.Model", Call(call.node)), call)
    return m.given(call.node)


def fit_unfitted(m: Machine) -> None:
    """Train each model that was compiled here but is trained somewhere else."""
    state = m.state(KerasState)
    compiled, state.compiled = state.compiled, []
    for model in compiled:
        if Done.FIT not in model.tried and state.trained.isdisjoint(
            each.id for each in keras_weights.of(m, model)
        ):
            place = model.parts[Component.COMPILED]
            frame, m.frame = m.frame, place.frame
            try:
                if (own := attributes.method(m, model, "fit", place.node)) is not None:
                    functions.call_bare(m, own, place.node)
                else:
                    fit(m, model, Call(place.node))
            finally:
                m.frame = frame


def _batch(m: Machine, data: Value | None, node: ast.AST) -> Value:
    """A batch as Keras hands it to the training step."""
    if isinstance(data, Sequence) and data.items.exact and data.items.values:
        return m.sequence(node, [_batch(m, item, node) for item in data.items.values], True, data.container)
    if data is None or data.kind not in (Kind.ARRAY, Kind.TENSOR):
        return m.make(Kind.UNKNOWN, Op.ENTER, node, ())
    dtype = m.floatx if (data.dtype or "").startswith("float") else None
    return m.make(Kind.TENSOR, Op.ENTER, node, (), data.rank, dtype)


def _as_compiled(m: Machine, model: Instance, node: ast.AST) -> AbstractContextManager[None]:
    """Run a model's steps traced, unless it was told to run eagerly or was not seen to be compiled."""
    eagerly = model.parts.get(Component.COMPILED)
    traced = eagerly.const is False if eagerly is not None else Component.CUSTOM in model.parts
    return m.tracing(node, by_keras=True) if traced and "run_eagerly" not in model.fields else m.eagerly()


def _step(m: Machine, model: Instance, name: str, call: Call) -> None:
    """Have a model take its `train_step` or `test_step` on a batch of what `fit` or `evaluate` was given."""
    node = call.node
    with _as_compiled(m, model, node):
        inputs, labels = (_batch(m, call.value(i, each), node) for i, each in enumerate("xy"))
        data = m.sequence(node, [inputs, labels], True, ContainerType.TUPLE)
        if (own := attributes.method(m, model, name, node)) is not None:
            calls.call(m, own, Call.of(node, data if call.get(1, "y") else inputs))
        else:
            (train_step if name == "train_step" else test_step)(m, model, Call.of(node, data))
        if Component.COMPILED not in model.parts:
            for each in (
                containers.leaves(model.parts[Component.CUSTOM]) if Component.CUSTOM in model.parts else ()
            ):
                keras_parts.check(m, each)


def fit(m: Machine, model: Instance, call: Call) -> Value:
    """Take one training step, as `fit` would, and one step of its validation."""
    if Done.FIT not in model.tried and not m.context.untaken:
        model.tried.add(Done.FIT)
        _step(m, model, "train_step", call)
        validates = any(call.const(None, name) for name in ("validation_data", "validation_split"))
        if validates or not call.arguments:
            evaluate(m, model, call)
    return m.given(call.node)


def evaluate(m: Machine, model: Instance, call: Call) -> Value:
    """Take one step of `evaluate`, unless it would only run what training has."""
    repeats = Done.FIT in model.tried and all(
        attributes.method(m, model, name, call.node) is None for name in ("train_step", "test_step")
    )
    if not (repeats or Done.EVALUATE in model.tried or m.context.untaken):
        model.tried.add(Done.EVALUATE)
        _step(m, model, "test_step", call)
    return m.given(call.node)


def _forward(m: Machine, model: Instance, call: Call, training: bool) -> tuple[Value, Call]:
    """A step's loss, and the arguments that its metrics get."""
    node, data = call.node, call.get(0, "data") or Argument(m.given(call.node))
    inputs, labels = containers.unpack(m, data, 2, None, node)
    m.state(KerasState).added_losses = []
    output = calls.call(
        m, model, Call(node, [Argument(inputs)], {"training": Argument(m.truth(node, training))})
    )
    own, given = attributes.method(m, model, "compute_loss", node), Call.of(node, inputs, labels, output)
    return calls.call(m, own, given) if own else compute_loss(m, model, given), given


def train_step(m: Machine, model: Instance, call: Call) -> Value:
    """Keras's own training step."""
    node, measured = call.node, []

    def forward(tape: Tape) -> Value:
        loss, given = _forward(m, model, call, training=True)
        measured.append(given)
        return loss

    tape, loss = tapes.record(m, node, forward)
    sources = keras_models.weights(m, model, "trainable_variables", node)
    called = scopes.last_name(node.func) if isinstance(node, ast.Call) else ""
    asker = called if called in _FITS else "fit"
    query = tapes.ask(m, tape, Argument(loss), Argument(sources), node, asker)
    query.request, query.sources_phrase = Request.FIT, "the model's weights"
    _update(m, model, node)
    return _measure(m, model, measured[0])


def test_step(m: Machine, model: Instance, call: Call) -> Value:
    """Keras's own step of evaluation."""
    return _measure(m, model, _forward(m, model, call, training=False)[1])


def _measure(m: Machine, model: Instance, given: Call) -> Value:
    own = attributes.method(m, model, "compute_metrics", given.node)
    if own is None:
        return keras_metrics.compute(m, model, given)
    return calls.call(m, own, Call(given.node, [*given.positional, Argument(m.constant(given.node, None))]))


def _update(m: Machine, model: Instance, node: ast.AST) -> None:
    """Run the project's own code that an optimizer's step runs: constraints, and a schedule."""
    for constraint, weights in keras_models.own_code_on(m, model, "constraint"):
        calls.call(m, constraint, Call.of(node, weights))
    optimizer = model.parts.get(Component.OPTIMIZER)
    schedule = optimizer.made.value(0, "learning_rate") if isinstance(optimizer, Instance) else None
    if isinstance(schedule, Instance) and schedule.cls is not None:
        calls.call(m, schedule, Call.of(node, m.given(node, Kind.VARIABLE, 0, "int")))


def compute_loss(m: Machine, model: Instance, call: Call) -> Value:
    """`model.compute_loss(x, y, y_pred)`: the compiled loss and those that layers have added."""
    node = call.node
    given = [call.get(1, "y") or Argument(m.given(node)), call.get(2, "y_pred") or Argument(m.given(node))]
    terms = [compiled_loss(m, model, Call(node, given)), *m.state(KerasState).added_losses]
    terms += keras_models.own_penalties(m, model, node)
    return m.make(Kind.TENSOR, Op.ENTER, node, map(Edge, terms), 0, m.floatx, SUMS)


def compiled_loss(m: Machine, model: Instance, call: Call) -> Value:
    """The loss that `compile` was given, applied to each of a model's outputs."""
    node, losses = call.node, model.parts.get(Component.LOSS)
    labels, output = call.value(0, "y_true") or m.given(node), call.value(1, "y_pred") or m.given(node)
    has_none = losses.const is None if losses else Component.COMPILED in model.parts
    if has_none and m.state(KerasState).added_losses:
        return m.constant(node, 0.0)
    functions_, outputs = list(containers.leaves(losses)) if losses else [m.given(node)], list(
        containers.leaves(output)
    )
    if isinstance(losses, Dictionary) or len(functions_) != len(outputs):
        # Which loss gets which output is not known, so each gets any.
        any_output = m.make(Kind.TENSOR, Op.ENTER, node, map(Edge, outputs))
        outputs = [outputs[0] if len(outputs) == 1 else any_output] * len(functions_)
    terms = []
    for function, estimate in zip(functions_, outputs, strict=True):
        pair = [
            _as_tensor(m, value, node, m.floatx, label)
            for value, label in ((labels, True), (estimate, False))
        ]
        if function.kind is Kind.CONSTANT:
            terms.append(m.make(Kind.TENSOR, Op.MODEL, node, map(Edge, pair)))
        else:
            terms.append(containers.pack(m, calls.call(m, function, Call.of(node, *pair))))
    return m.make(Kind.TENSOR, Op.ENTER, node, map(Edge, terms), 0, m.floatx, SUMS)


def _as_tensor(m: Machine, value: Value, node: ast.AST, dtype: str | None, label: bool = False) -> Value:
    packed = containers.pack(m, value)
    rank = None if label else packed.rank
    return m.make(Kind.TENSOR, Op.ENTER, node, [Edge(packed, label=label)], rank, dtype, RESHAPES)


def check_loss(m: Machine, loss: Value, node: ast.AST, name: str) -> None:
    """Differentiate a function, or a `Loss`, whose tape lives elsewhere, by what it is given to predict."""
    function = functions.underlying(loss)
    parameters = function.definition.args.args if function else []
    parameters = parameters[1:] if function and function.cls and loss is not function else parameters
    required = parameters[: len(parameters) - len(function.definition.args.defaults)] if function else []
    names = [parameter.arg for parameter in required] if function else ["y_true", "y_pred"]
    # By Keras's convention the labels come first; other functions may be differentiated by anything.
    labelled = len(names) > 1 and any(
        word in names[0].lower() for word in ("true", "label", "target", "truth")
    )
    kind, dtype = Kind.TENSOR if len(names) == 2 else Kind.UNKNOWN, m.floatx if m.context.traced else None
    values = [m.given(node, kind, None, dtype) for _ in names]
    sources = m.sequence(node, values[1:] if labelled or names[:1] == ["y"] else values, True)

    def forward(tape: Tape) -> Value:
        tapes.watch(m, tape, Argument(sources), node)
        return calls.call(m, loss, Call.of(node, *values))

    tape, result = tapes.record(m, node, forward)
    query = tapes.ask(m, tape, Argument(result), Argument(sources), node, "")
    query.target_name, query.sources_phrase = name, "its inputs"


def minimize(m: Machine, optimizer: Value, call: Call) -> Value:
    """`optimizer.minimize(loss, var_list)`, with a function as the loss or with a tape."""
    loss, sources, recorder = call.get(0, "loss"), call.get(1, "var_list"), call.value(None, "tape")
    node = call.node
    if loss and sources and isinstance(recorder, Recorder):
        tapes.ask(m, recorder.tape, loss, sources, node, "minimize")
    elif loss and sources and functions.underlying(loss.value):
        if functions.underlying(sources.value):
            sources = Argument(calls.call(m, sources.value, Call(node)), sources.expr)
        tape, result = tapes.record(m, node, lambda tape: calls.call(m, loss.value, Call(node)))
        tapes.watch(m, tape, sources, node)
        tapes.ask(m, tape, Argument(result, loss.expr), sources, node, "minimize")
    elif not isinstance(optimizer, Instance):
        return unresolved.call(m, optimizer, call)
    return m.given(node)


@handles(
    "tensorflow_probability.math.value_and_gradient", "tensorflow_probability.python.math.value_and_gradient"
)
def _value_and_gradient(m: Machine, call: Call) -> Value | None:
    node, function = call.node, call.value(0, "f")
    if function is None or len(call.positional) < 2:
        return None
    given = call.positional[1:]
    listed = len(given) == 1 and isinstance(given[0].value, Sequence) and given[0].value.items.exact
    if listed and isinstance(given[0].value, Sequence):
        given = list(map(Argument, given[0].value.items.values))
    points = [_as_tensor(m, value, node, None) for value, _ in given]
    sources = m.sequence(node, points, True)

    def forward(tape: Tape) -> Value:
        tapes.watch(m, tape, Argument(sources), node)
        return calls.call(m, function, Call.of(node, *points))

    tape, value = tapes.record(m, node, forward)
    query = tapes.ask(
        m, tape, Argument(value, call.positional[0].expr), Argument(sources), node, "value_and_gradient"
    )
    query.sources_phrase = "its arguments"
    gradients = tapes.gradients(m, query, sources if listed or len(points) > 1 else points[0])
    return m.sequence(node, [value, gradients], True, ContainerType.TUPLE)


@handles("tensorflow_probability.math.minimize")
def _minimize_steps(m: Machine, call: Call) -> Value | None:
    loss = call.get(0, "loss_fn")
    if loss is None:
        return None
    tape, result = tapes.record(m, call.node, lambda tape: calls.call(m, loss.value, Call(call.node)))
    tapes.ask(
        m, tape, Argument(result, loss.expr), call.get(None, "trainable_variables"), call.node, "minimize"
    )
    return m.given(call.node)
