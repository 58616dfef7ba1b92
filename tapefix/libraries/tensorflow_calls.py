"""TensorFlow's calls that take or make functions, variables and tensors."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from tapefix import limits
from tapefix.graph.nodes import ContainerType, Conversion, Converter
from tapefix.graph.objects import Argument, Call, Dictionary, Native, Sequence
from tapefix.graph.values import HOST, RESHAPES, TENSORS, Edge, Kind, Op, Role, Value
from tapefix.interpreter import calls, containers, functions, hooks, library, type_tests
from tapefix.interpreter.branches import choose, truth
from tapefix.interpreter.hooks import Handler, handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_layers, tensors
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.project import Module

_DISPATCHED = ("numpy.mean", "numpy.max", "numpy.min", "numpy.reshape", "numpy.transpose")


def _wrapping(m: Machine, call: Call, run: Callable[[Value, Call], Value]) -> Value:
    """The result of a decorator that may be given options first."""
    function = call.value(0, "func", "f")
    if function is None or function.const is None:
        return Native(m, call.node, lambda later: _wrapping(m, later, run))
    return Native(m, call.node, partial(run, function), function, getattr(function, "binding", "instance"))


@handles("tensorflow.function")
def _function(m: Machine, call: Call) -> Value:
    def run(function: Value, given: Call) -> Value:
        if m.settings.eager:
            return calls.call(m, function, given)
        relaxes = call.const(None, "reduce_retracing", "experimental_relax_shapes") not in (None, False)
        with m.tracing(given.node, signature=relaxes or call.const(1, "input_signature") is not None):
            positional = [
                Argument(keras_layers.enter(m, each, given.node, None)) for each in given.positional
            ]
            keywords = {
                key: Argument(keras_layers.enter(m, each, given.node, None))
                for key, each in given.keywords.items()
            }
            result = calls.call(m, function, Call(given.node, positional, keywords, given.spread))
        return _as_tensors(m, result, given.node)

    return _wrapping(m, call, run)


def _as_tensors(m: Machine, value: Value, node: ast.AST) -> Value:
    if type(value) is Sequence and not value.fields:
        items = [_as_tensors(m, item, node) if item.kind in HOST else item for item in value.items.values]
        return m.sequence(node, items, value.items.exact, value.container)
    if value.kind not in HOST:
        return value
    return m.make(Kind.TENSOR, Op.ENTER, node, [Edge(value)], value.rank, None, RESHAPES)


def is_custom_gradient(module: Module, decorator: ast.expr) -> bool:
    """Whether a decorator is `tf.custom_gradient`, or a library's own variant of it."""
    head = decorator.func if isinstance(decorator, ast.Call) else decorator
    return "custom_gradient" in module.imported(head).rpartition(".")[2]


@hooks.decorator
def _decorate(m: Machine, function: Value, decorator: ast.expr) -> Value | None:
    module, call = m.frame.module, Call.of(decorator, function)
    if is_custom_gradient(module, decorator):
        return _custom_gradient(m, call)
    name = module.imported(decorator.func if isinstance(decorator, ast.Call) else decorator)
    return library.call_named(m, name, call) if name == "numpy.vectorize" else None


@hooks.library_call
def _dispatch(m: Machine, name: str, call: Call) -> Value | None:
    """With TensorFlow's NumPy behaviour on, a few of NumPy's functions call the tensor's own method."""
    first = call.value(0) if m.settings.numpy_behaviour and name in _DISPATCHED else None
    is_tensor = first is not None and first.kind not in (*HOST, Kind.OBJECT)
    return library.call_named(m, f"tensorflow.experimental.{name}", call) if is_tensor else None


@handles("tensorflow.custom_gradient")
def _custom_gradient(m: Machine, call: Call) -> Value:
    def run(function: Value, given: Call) -> Value:
        edges = [
            Edge(containers.pack(m, value), Effect.LIVE, Role.OPERAND, expr)
            for value, expr in given.arguments
        ]
        tags = {Tag.CUSTOM, Tag.READS_VARIABLES} if _may_read_variables(function) else {Tag.CUSTOM}
        return m.make(Kind.UNKNOWN, Op.OPAQUE, given.node, edges, tags=frozenset(tags), callee=function)

    return _wrapping(m, call, run)


def _may_read_variables(forward: Value) -> bool:
    """TensorFlow lets a custom gradient use variables only if its backward function takes `variables`."""
    function = functions.underlying(forward)
    nodes = ast.walk(function.definition) if function else ()
    inner = [each for each in nodes if isinstance(each, ast.arguments)][1:]
    return not inner or any(
        each.kwarg or "variables" in (parameter.arg for parameter in (*each.args, *each.kwonlyargs))
        for each in inner
    )


@handles("tensorflow.recompute_grad", "tensorflow.autograph.experimental.do_not_convert")
def _unchanged(m: Machine, call: Call) -> Value | None:
    return call.value(0)


@handles(
    "tensorflow.python.util.tf_decorator.make_decorator", "tensorflow.__internal__.decorator.make_decorator"
)
def _make_decorator(m: Machine, call: Call) -> Value | None:
    return call.value(1, "decorator_func")


def _outputs(m: Machine, call: Call, result: Value) -> Value:
    types = call.value(2, "Tout")
    if not isinstance(types, Sequence):
        return result
    parts = [containers.part(m, Argument(result), call.node) for _ in types.items.values]
    return m.sequence(call.node, parts, types.items.exact)


def _or_decorator(handler: Handler) -> Handler:
    """A handler of `f(func, inp, Tout)` that also serves `@f(Tout=...)`."""

    def handle(m: Machine, call: Call) -> Value | None:
        if call.get(1, "inp") is not None or call.spread is not None:
            return handler(m, call)

        def run(function: Value, later: Call) -> Value:
            inputs = m.sequence(later.node, [value for value, _ in later.arguments], later.spread is None)
            whole = Call(later.node, [Argument(function), Argument(inputs)], call.keywords)
            return handler(m, whole) or m.given(later.node)

        return _wrapping(m, call, run)

    return handle


def _inputs(m: Machine, call: Call) -> tuple[Value, ...]:
    given = call.get(1, "inp")
    return containers.contents(m, given, call.node).values if given else ()


@handles("tensorflow.numpy_function", "tensorflow.py_func")
@_or_decorator
def _numpy_function(m: Machine, call: Call) -> Value | None:
    function, node = call.value(0, "func"), call.node
    if function is None:
        return None

    def leave(values: list[Value], kind: Kind) -> Value:
        edges = [Edge(containers.pack(m, each), Effect.FOREIGN) for each in values]
        return m.make(kind, Op.OPAQUE, node, edges, tags=frozenset({Tag.NUMPY_FUNCTION}))

    with m.eagerly():
        arrays = [leave([value], Kind.ARRAY) for value in _inputs(m, call)]
        result = calls.call(m, function, Call.of(node, *arrays))
    return _outputs(m, call, leave([result, *arrays], Kind.TENSOR))


@handles("tensorflow.py_function")
@_or_decorator
def _py_function(m: Machine, call: Call) -> Value | None:
    function, node = call.value(0, "func"), call.node
    if function is None:
        return None
    with m.eagerly():
        eager = [keras_layers.enter(m, Argument(value), node, None) for value in _inputs(m, call)]
        result = containers.pack(m, calls.call(m, function, Call.of(node, *eager)))
    return _outputs(m, call, m.make(Kind.TENSOR, Op.ENTER, node, [Edge(result)], tags=RESHAPES))


def _convert(converter: Converter, name: str, m: Machine, call: Call) -> Value | None:
    """A new tensor or variable, whose rank and dtype are those that the mapping gives for `name`."""
    is_variable, is_constant = converter is Converter.VARIABLE, converter is Converter.CONSTANT
    entry, given = m.table.lookup(name), call.get(0, "value", "initial_value", "x")
    if entry is None or given is None:
        return m.given(call.node, Kind.VARIABLE) if is_variable else None
    dtype = call.get(None if is_variable else 1, "dtype")
    shape = call.get(2, "shape") if is_constant else None
    plain = Call(
        call.node, [given], {key: each for key, each in (("dtype", dtype), ("shape", shape)) if each}
    )
    (subject, *settings), result = library.bind(m, entry, plain)
    value, reshaped = subject.value, shape is not None and subject.effect is Effect.CUT
    copies = is_constant and (reshaped or value.kind in (Kind.VARIABLE, Kind.SEQUENCE))
    copies = copies or (is_variable and value.kind not in HOST)
    edges = (subject._replace(effect=Effect.CUT if copies else Effect.LIVE), *settings)
    kind, tags, same = Kind.TENSOR, RESHAPES, None
    if is_variable:
        # A variable made beforehand merely starts from that value.
        kind, edges = Kind.VARIABLE, edges if m.context.recording else ()
        tags |= {Tag.FROZEN} if call.const(1, "trainable") is False else set()
    elif value.kind is Kind.TENSOR and not copies and shape is None:
        same = value
    rank = None if shape else result.rank
    made_as = m.floatx if name.startswith("keras.backend") and dtype is None else result.dtype
    made = m.add(Conversion(m, kind, converter, call.node, value, edges, rank, made_as, tags, same))
    if made.edges and not m.context.untaken:
        m.graph.conversions.setdefault(call.node, []).append(made)
        for tape in m.context.recording:
            tape.conversions[call.node] = None
    return made


for _name in ("tensorflow.convert_to_tensor", "keras.ops.convert_to_tensor"):
    handles(_name)(partial(_convert, Converter.CONVERT_TO_TENSOR, _name))
for _name in ("tensorflow.constant", "keras.backend.constant"):
    handles(_name)(partial(_convert, Converter.CONSTANT, _name))
handles("tensorflow.Variable", "keras.Variable", "keras.backend.variable")(
    partial(_convert, Converter.VARIABLE, "tensorflow.constant")
)


@handles("keras.backend.set_value", "tensorflow.assign", "keras.backend.update")
def _set_value(m: Machine, call: Call) -> Value | None:
    variable = call.value(0)
    return tensors.assign(m, variable, call.get(1, "value"), call.node) if variable else None


@handles("keras.backend.set_floatx", "keras.config.set_floatx")
def _set_floatx(m: Machine, call: Call) -> Value:
    chosen = call.const(0, "value")
    m.settings.floatx = chosen if isinstance(chosen, str) else m.floatx
    return m.constant(call.node, None)


@handles("keras.mixed_precision.set_global_policy", "keras.config.set_dtype_policy")
def _set_policy(m: Machine, call: Call) -> Value:
    chosen = call.const(0, "policy")
    m.settings.policy = chosen if isinstance(chosen, str) else ""
    return m.constant(call.node, None)


@handles("tensorflow.config.run_functions_eagerly", "tensorflow.config.experimental_run_functions_eagerly")
def _run_eagerly(m: Machine, call: Call) -> Value:
    m.settings.eager = m.settings.eager or call.const(0, "run_eagerly") is not False
    return m.constant(call.node, None)


@handles(
    "tensorflow.experimental.numpy.experimental_enable_numpy_behavior",
    "tensorflow.python.ops.numpy_ops.np_config.enable_numpy_behavior",
)
def _enable_numpy_behaviour(m: Machine, call: Call) -> Value:
    m.settings.numpy_behaviour = True
    return m.constant(call.node, None)


@handles("tensorflow.executing_eagerly")
def _executing_eagerly(m: Machine, call: Call) -> Value:
    return m.truth(call.node, not m.context.traced)


@handles("tensorflow.is_tensor", "keras.ops.is_tensor")
def _is_tensor(m: Machine, call: Call) -> Value:
    value = call.value(0)
    return m.truth(call.node, type_tests.is_tensor(m, value) if value else None)


@handles("tensorflow.cond", "keras.ops.cond")
def _cond(m: Machine, call: Call) -> Value | None:
    condition, arms = call.value(0, "pred"), [call.value(1, "true_fn"), call.value(2, "false_fn")]
    if condition is None or None in arms:
        return None
    taken = truth(condition)
    ways = [partial(calls.call, m, arm, Call(call.node)) for arm in arms if arm]
    return choose(m, call.node, ways if taken is None else [ways[not taken]], condition)


@handles("tensorflow.while_loop")
def _while_loop(m: Machine, call: Call) -> Value | None:
    body, state = call.value(1, "body"), call.value(2, "loop_vars")
    if body is None or not isinstance(state, Sequence) or not state.items.exact:
        return None
    for _ in range(limits.FED_BACK):
        if isinstance(state, Sequence) and state.items.exact:
            entered = [_as_tensors(m, value, call.node) for value in state.items.values]
            state = calls.call(m, body, Call.of(call.node, *entered))
    return state


@handles("tensorflow.map_fn", "tensorflow.vectorized_map")
def _map_fn(m: Machine, call: Call) -> Value | None:
    function, given, node = call.value(0, "fn"), call.get(1, "elems"), call.node
    if function is None or given is None:
        return None

    def row(whole: Value) -> Value:
        return containers.part(m, Argument(_as_tensors(m, whole, node)), node)

    def stacked(value: Value) -> Value:
        if isinstance(value, Sequence):
            return m.sequence(node, map(stacked, value.items.values), value.items.exact, ContainerType.TUPLE)
        dtype = value.dtype if value.kind is Kind.TENSOR else None
        return m.make(Kind.TENSOR, Op.ENTER, node, [Edge(containers.pack(m, value))], None, dtype, RESHAPES)

    whole = given.value
    each = (
        m.sequence(node, map(row, whole.items.values), whole.items.exact)
        if isinstance(whole, Sequence)
        else row(whole)
    )
    return stacked(calls.call(m, function, Call.of(node, each)))


@handles("tensorflow.scan", "tensorflow.foldl", "tensorflow.foldr")
def _fold(m: Machine, call: Call) -> Value | None:
    function, whole, node = call.value(0, "fn"), call.value(1, "elems"), call.node
    state = call.value(2, "initializer")
    if function is None or whole is None or Kind.OBJECT in (whole.kind, state and state.kind):
        return None
    row = containers.part(m, Argument(_as_tensors(m, whole, node)), node)
    state = row if state is None or state.const is None else _as_tensors(m, state, node)
    for _ in range(limits.FED_BACK):
        step = containers.pack(m, calls.call(m, function, Call.of(node, state, row)))
        state = m.make(Kind.TENSOR, Op.ENTER, node, [Edge(step)], None, row.dtype, RESHAPES)
    return state


@handles("tensorflow.nest.is_nested", "tensorflow.python.util.nest.is_nested")
def _is_nested(m: Machine, call: Call) -> Value:
    value = call.value(0, "seq")
    is_leaf = value is not None and value.kind in (*TENSORS, *HOST, Kind.CONSTANT) and value.op is not Op.JOIN
    m.type_tests += 1
    return m.truth(call.node, False if is_leaf else isinstance(value, Dictionary) or None)


@handles("tensorflow.nest.flatten")
def _flatten(m: Machine, call: Call) -> Value | None:
    value = call.value(0, "structure")
    return m.sequence(call.node, containers.leaves(value), value.kind in TENSORS) if value else None


@handles("tensorflow.nest.map_structure", "tree.map_structure")
def _map_structure(m: Machine, call: Call) -> Value | None:
    if len(call.positional) < 2 or call.spread:
        return None
    function, node = call.positional[0].value, call.node

    def mapped(values: list[Value], depth: int) -> Value:
        first = values[0]
        if depth < limits.NESTING and isinstance(first, Sequence):
            count = len(first.items.values)
            columns = [containers.unpack(m, Argument(value), count, None, node) for value in values[1:]]
            rows = zip(first.items.values, *columns, strict=True)
            result = m.sequence(
                node, [mapped(list(row), depth + 1) for row in rows], first.items.exact, first.container
            )
            result.fields, result.cls = first.fields, first.cls
            return result
        if depth < limits.NESTING and isinstance(first, Dictionary):
            others = [containers.element(m, Argument(value), node) for value in values[1:]]
            return Dictionary(m, node, {k: mapped([v, *others], depth + 1) for k, v in first.entries.items()})
        return calls.call(m, function, Call.of(node, *values))

    return mapped([value for value, _ in call.positional[1:]], 0)
