"""Python's builtins, and the parts of its standard library that shape how values travel."""

from __future__ import annotations

import ast
import re
from functools import partial
from typing import Literal

from tapefix.graph.nodes import (
    BUILTINS,
    EXTREMES,
    ContainerType,
    Conversion,
    Converter,
    Count,
    Handover,
    Inspection,
    Operator,
    OperatorResult,
    Purpose,
)
from tapefix.graph.objects import (
    Argument,
    Call,
    Dictionary,
    Function,
    Instance,
    Native,
    RecordType,
    Super,
    dotted,
)
from tapefix.graph.values import HOST, TENSORS, Edge, Kind, Op, Role, Value
from tapefix.interpreter import (
    attributes,
    calls,
    classes,
    containers,
    indexing,
    library,
    operators,
    unresolved,
)
from tapefix.interpreter.branches import join
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries import tensors
from tapefix.mapping.operands import Effect


@handles("builtins.len")
def _length(m: Machine, call: Call) -> Value:
    if given := call.get(0):
        tensors.note_counted(m, given, call.node)
    return Count(m, call.node)


@handles("builtins.id", "random.randint", "random.randrange")
def _count(m: Machine, call: Call) -> Value:
    return Count(m, call.node)


@handles("time.time", "time.perf_counter", "random.random", "random.uniform")
def _real(m: Machine, call: Call) -> Value:
    return m.given(call.node, Kind.NUMBER, 0, "float")


@handles("builtins.dict", "collections.OrderedDict")
def _dict(m: Machine, call: Call) -> Value:
    result = Dictionary(m, call.node, {})
    result.awaiting = not call.arguments
    if (first := call.value(0)) is not None:
        containers.update(m, result, first, call.node)
    for key, given in call.keywords.items():
        containers.put(m, result, m.constant(call.node, key), given, Handover.ITEM)
    return result


@handles("collections.defaultdict")
def _defaultdict(m: Machine, call: Call) -> Value:
    result = Dictionary(m, call.node, {})
    result.factory = call.value(0)
    return result


@handles("collections.Counter")
def _counter(m: Machine, call: Call) -> Value | None:
    containers.use_as_keys(m, call.get(0))
    return (
        None if call.arguments else _defaultdict(m, Call.of(call.node, m.library(call.node, "builtins.int")))
    )


@handles("builtins.dict.fromkeys")
def _fromkeys(m: Machine, call: Call) -> Value | None:
    given, value = call.get(0), call.value(1) or m.constant(call.node, None)
    containers.use_as_keys(m, given)
    keys = containers.contents(m, given, call.node).values if given else ()
    return Dictionary(m, call.node, {key.const: value for key in keys}) if keys else None


def _apply_operator(op: ast.operator, m: Machine, call: Call) -> Value | None:
    match call.positional:
        case [left, right]:
            return operators.binary(m, call.node, op, left, right)
    return None


for _name, _op in {"add": ast.Add(), "sub": ast.Sub(), "mul": ast.Mult(), "truediv": ast.Div()}.items():
    handles(f"operator.{_name}")(partial(_apply_operator, _op))


@handles("operator.itemgetter")
def _itemgetter(m: Machine, call: Call) -> Value:
    def run(later: Call) -> Value:
        whole, node = later.get(0) or Argument(m.given(later.node)), later.node
        if whole.value.kind is not Kind.OBJECT:
            return unresolved.call(m, m.library(node, "operator.itemgetter"), later)
        items = [indexing.read(m, whole, key, node) for key in call.positional]
        return items[0] if len(items) == 1 else m.sequence(node, items, True, ContainerType.TUPLE)

    return Native(m, call.node, run)


@handles("sympy.lambdify")
def _lambdify(m: Machine, call: Call) -> Value | None:
    """SymPy can write its function in TensorFlow ops."""
    modules = call.value(2, "modules")
    chosen = containers.leaves(modules) if modules else ()
    return m.given(call.node) if any("tensorflow" in (each.const, dotted(each)) for each in chosen) else None


@handles("collections.namedtuple")
def _namedtuple(m: Machine, call: Call) -> Value | None:
    given = call.value(1, "field_names")
    fields = containers.pack(m, given).const if given else None
    fields = tuple(fields.replace(",", " ").split()) if isinstance(fields, str) else fields
    if not isinstance(fields, tuple):
        return None
    return RecordType(m, call.node, partial(classes.named_tuple, m, tuple(map(str, fields))))


@handles("types.SimpleNamespace", "argparse.Namespace")
def _namespace(m: Machine, call: Call) -> Value:
    instance = Instance(m, None, "", call)
    for key, given in call.keywords.items():
        attributes.store(m, instance, key, given)
    return instance


@handles("dataclasses.field")
def _field(m: Machine, call: Call) -> Value | None:
    factory = call.value(None, "default_factory")
    return calls.call(m, factory, Call(call.node)) if factory else call.value(None, "default")


def _arithmetic(operator: Operator, m: Machine, call: Call) -> Value | None:
    """`sum`, `max`, `min`, `abs` and `pow`, which leave the work to their operands' own operators."""
    givens = call.positional
    if not givens:
        return None
    if operator is Operator.ABS and (own := attributes.special(m, givens[0].value, "__abs__", call.node)):
        return calls.call(m, own, Call(call.node))
    first = next(containers.leaves(givens[0].value), None)
    if operator in EXTREMES and ("key" in call.keywords or isinstance(first, Instance)):
        items = containers.contents(m, givens[0], call.node).values if len(givens) == 1 else ()
        items = items or tuple(value for value, _ in givens)
        containers.apply_key(m, call.value(None, "key"), items, call.node)
        if any(item.kind is Kind.OBJECT for item in items):
            return join(m, call.node, items)
    values = [containers.pack(m, value) for value, _ in givens]
    edges = tuple(Edge(value, expr=given.expr) for value, given in zip(values, givens, strict=True))
    iterates = operator is Operator.SUM or (operator in EXTREMES and len(givens) == 1)
    terms = values
    if iterates:
        whole = values[0]
        terms = [edge.value for edge in whole.edges] if whole.op is Op.PACK else [whole]
    if any(term.kind is Kind.SEQUENCE for term in terms):
        return (
            m.sequence(call.node, containers.leaves(givens[0].value), False)
            if operator is Operator.SUM
            else None
        )
    tensor = next((term for term in terms if term.kind in TENSORS), None)
    kinds = {term.kind for term in terms}
    kind = Kind.ARRAY if Kind.ARRAY in kinds else Kind.NUMBER
    kind = Kind.TENSOR if tensor else kind if kinds and kinds <= set(HOST) else Kind.UNKNOWN
    ranks, dtypes = [term.rank for term in terms], {term.dtype for term in terms}
    rank = None if None in ranks else max((rank or 0 for rank in ranks), default=None)
    if iterates and values[0].op is not Op.PACK:
        rank = rank - 1 if rank else None
    dtype = tensor.dtype if tensor else dtypes.pop() if len(dtypes) == 1 else None
    return m.add(
        OperatorResult(m, kind, operator, call.node, edges, rank, "int" if dtype == "bool" else dtype)
    )


for _operator in BUILTINS:
    handles(f"builtins.{_operator.value}")(partial(_arithmetic, _operator))


@handles("numpy.sum")
def _sum_of_generator(m: Machine, call: Call) -> Value | None:
    """NumPy 1 hands a generator to Python's own `sum`."""
    generator = len(call.arguments) == 1 and isinstance(call.arguments[0].expr, ast.GeneratorExp)
    return _arithmetic(Operator.SUM, m, call) if generator else None


def _number(converter: Converter, m: Machine, call: Call) -> Value | None:
    given, name, is_float = call.get(0), converter.value, converter is Converter.FLOAT
    if given is None:
        return m.constant(call.node, 0.0 if is_float else 0)
    if is_float and re.fullmatch("[+-]?(inf|infinity|nan)", str(given.value.const), re.IGNORECASE):
        return m.constant(call.node, float(str(given.value.const)))
    value = given.value
    if own := attributes.special(m, value, f"__{name}__", call.node):
        return calls.call(m, own, Call(call.node))
    if m.context.traced and value.kind in (*TENSORS, Kind.UNKNOWN):
        # AutoGraph turns these into casts.
        edges, dtype = (Edge(value, Effect.LIVE if is_float else Effect.FLAT),), (
            "float32" if is_float else "int"
        )
        return m.add(Conversion(m, value.kind, converter, call.node, value, edges, value.rank, dtype))
    return library.call_named(m, f"builtins.{name}", call)


for _converter in (Converter.FLOAT, Converter.INT):
    handles(f"builtins.{_converter.value}")(partial(_number, _converter))


@handles("builtins.print", "builtins.str", "builtins.repr", "builtins.format")
def _show(m: Machine, call: Call) -> Value:
    edges = [
        Edge(containers.pack(m, value), Effect.SHAPE, Role.OPERAND, expr) for value, expr in call.positional
    ]
    return m.add(Inspection(m, Purpose.TEXT, call.node, tuple(edges)))


@handles("enum.auto")
def _auto(m: Machine, call: Call) -> Value:
    """A member of an enumeration, which equals only itself."""
    return m.constant(call.node, call.node)


@handles("contextlib.ExitStack")
def _exit_stack(m: Machine, call: Call) -> Value:
    def enter_context(later: Call) -> Value:
        manager = later.value(0) or m.given(later.node)
        enter = attributes.read(m, Argument(manager), "__enter__", later.node)
        return calls.call(m, enter, Call(later.node))

    stack = Instance(m, None, "", call)
    stack.fields["enter_context"] = Native(m, call.node, enter_context)
    stack.fields["__enter__"] = Native(m, call.node, lambda later: stack)
    return stack


@handles("builtins.setattr", "builtins.object.__setattr__")
def _setattr(m: Machine, call: Call) -> Value:
    if len(call.positional) == 3 and isinstance(name := call.const(1), str):
        attributes.store(m, call.positional[0].value, name, call.positional[2])
    return m.constant(call.node, None)


@handles("builtins.super")
def _super(m: Machine, call: Call) -> Value | None:
    frame = next((frame for frame in m.frame.chain() if frame.function and frame.function.cls), None)
    if frame is None or frame.function is None or frame.function.cls is None or frame.receiver is None:
        return None
    return Super(m, call.node, frame.receiver, frame.function.cls)


def _descriptor(binding: Literal["class", "property", "none"], m: Machine, call: Call) -> Value | None:
    function = call.value(0)
    return Native(m, call.node, partial(calls.call, m, function), function, binding) if function else None


handles("builtins.staticmethod")(partial(_descriptor, "none"))
handles("builtins.classmethod")(partial(_descriptor, "class"))
handles("builtins.property")(partial(_descriptor, "property"))


@handles("functools.cached_property")
def _cached_property(m: Machine, call: Call) -> Value | None:
    function = call.value(0)
    if function is None:
        return None

    def run(given: Call) -> Value:
        result, receiver = calls.call(m, function, given), given.value(0)
        if isinstance(receiver, Instance) and isinstance(function, Function):
            m.change(receiver, receiver.fields, function.name, result)
        return result

    return Native(m, call.node, run, function, "property")


@handles("functools.singledispatch", "functools.singledispatchmethod")
def _dispatched(m: Machine, call: Call) -> Value:
    """The decorated function is only the fall-back, so what a call runs is not known."""
    return Native(m, call.node, partial(unresolved.call, m, m.given(call.node)))


@handles("functools.update_wrapper")
def _update_wrapper(m: Machine, call: Call) -> Value | None:
    return call.value(0, "wrapper")


@handles("functools.partial")
def _partial(m: Machine, call: Call) -> Value | None:
    if not call.positional:
        return None
    (function, _), *fixed = call.positional
    positional = [Argument(containers.hold(m, given, Handover.PASSED)) for given in fixed]
    keywords = {
        key: Argument(containers.hold(m, given, Handover.PASSED)) for key, given in call.keywords.items()
    }

    def run(later: Call) -> Value:
        merged = Call(
            later.node, positional + later.positional, keywords | later.keywords, later.spread or call.spread
        )
        return calls.call(m, function, merged)

    return Native(m, call.node, run, function)


@handles("numpy.random.default_rng", "numpy.random.RandomState", "numpy.random.Generator")
def _generator(m: Machine, call: Call) -> Value:
    return m.library(call.node, "numpy.random")
