"""Python's builtins, and the parts of its standard library that shape how values travel."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Literal

from tapefix.flow import attributes, calls, classes, containers, library, tensorflow_calls
from tapefix.flow.branches import join
from tapefix.flow.machine import Machine
from tapefix.flow.objects import (
    Argument,
    Call,
    Choice,
    Class,
    Dictionary,
    Instance,
    Library,
    Native,
    Sequence,
    Super,
)
from tapefix.flow.registry import handles
from tapefix.flow.values import HOST, TENSORS, Edge, Kind, Op, Value
from tapefix.mapping.operands import Effect


@handles("builtins.len", "builtins.id", "random.randint", "random.randrange")
def _count(m: Machine, call: Call) -> Value:
    return m.integer(call.node)


@handles("time.time", "time.perf_counter", "random.random", "random.uniform")
def _real(m: Machine, call: Call) -> Value:
    return m.given(call.node, Kind.NUMBER).shaped(0, "float")


@handles("builtins.range", "tqdm.trange", "six.moves.range")
def _range(m: Machine, call: Call) -> Value:
    return m.sequence(call.node, [m.integer(call.node)], False, "range")


@handles("builtins.list", "builtins.tuple", "builtins.iter", "builtins.set", "tqdm.tqdm", "tqdm.auto.tqdm")
def _listed(m: Machine, call: Call) -> Value:
    given = call.get(0)
    values, exact = containers.contents(m, given, call.node) if given else ((), True)
    name = (
        "tuple"
        if isinstance(call.node, ast.Call) and getattr(call.node.func, "id", "") == "tuple"
        else "list"
    )
    return m.sequence(call.node, values, exact, name)


@handles("builtins.sorted", "builtins.reversed", "collections.deque", "random.sample", "itertools.islice")
def _reordered(m: Machine, call: Call) -> Value:
    given = call.get(0)
    return m.sequence(call.node, containers.contents(m, given, call.node).values if given else (), False)


@handles("itertools.chain")
def _chain(m: Machine, call: Call) -> Value:
    parts = [containers.contents(m, given, call.node).values for given in call.arguments]
    return m.sequence(call.node, [value for part in parts for value in part], False)


@handles("builtins.next", "random.choice")
def _next(m: Machine, call: Call) -> Value | None:
    given = call.get(0)
    return containers.element(m, given, call.node) if given else None


@handles("builtins.enumerate")
def _enumerate(m: Machine, call: Call) -> Value | None:
    given, node = call.get(0), call.node
    if given is None:
        return None
    values, exact = containers.contents(m, given, node)
    counted = exact and len(call.arguments) == 1
    pairs = [[m.constant(node, i) if counted else m.integer(node), value] for i, value in enumerate(values)]
    pairs = pairs or [[m.integer(node), m.given(node)]]
    return m.sequence(node, [m.sequence(node, pair, True, "tuple") for pair in pairs], exact and bool(values))


def _rows(m: Machine, givens: list[Argument], node: ast.AST) -> tuple[list[list[Value]], bool]:
    columns = [containers.contents(m, given, node) for given in givens]
    counts = [len(column.values) for column in columns if column.exact]
    count = min(counts) if counts else max((len(column.values) for column in columns), default=0)
    rows = [
        [values[i] if exact or len(values) == count else join(m, node, values) for values, exact in columns]
        for i in range(count)
    ]
    return rows or [[join(m, node, column.values) for column in columns]], bool(counts and count)


@handles("builtins.zip", "itertools.zip_longest")
def _zip(m: Machine, call: Call) -> Value:
    node = call.node
    if isinstance(call.spread, Sequence) and not call.positional:
        # `zip(*rows)` turns a list of records into one list for each field.
        columns = [m.sequence(node, [value], False, "tuple") for value in call.spread.items.values]
        return m.sequence(node, columns, call.spread.items.exact)
    if call.spread is not None:
        return containers.part(m, Argument(containers.pack(m, call.spread)), node)
    rows, exact = _rows(m, call.positional, node)
    return m.sequence(node, [m.sequence(node, row, True, "tuple") for row in rows], exact)


@handles("builtins.map")
def _map(m: Machine, call: Call) -> Value | None:
    if len(call.positional) < 2:
        return None
    rows, exact = _rows(m, call.positional[1:], call.node)
    results = [calls.call(m, call.positional[0].value, Call.of(call.node, *row)) for row in rows]
    return m.sequence(call.node, results, exact, "iterator")


@handles("builtins.dict", "collections.OrderedDict")
def _dict(m: Machine, call: Call) -> Value:
    result = Dictionary(m, call.node, {})
    if (first := call.value(0)) is not None:
        containers.update(m, result, first, call.node)
    for key, given in call.keywords.items():
        containers.put(m, result, m.constant(call.node, key), given, "item")
    return result


@handles("collections.defaultdict")
def _defaultdict(m: Machine, call: Call) -> Value:
    result = Dictionary(m, call.node, {})
    result.factory = call.value(0)
    return result


@handles("collections.namedtuple")
def _namedtuple(m: Machine, call: Call) -> Value | None:
    given = call.value(1, "field_names")
    names = containers.pack(m, given).const if given else None
    names = tuple(names.replace(",", " ").split()) if isinstance(names, str) else names
    if not isinstance(names, tuple):
        return None
    maker = Native(m, call.node, partial(classes.named_tuple, m, tuple(map(str, names))))
    maker.name = "namedtuple"
    return maker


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


def _arithmetic(name: str, m: Machine, call: Call) -> Value | None:
    """`sum`, `max`, `min`, `abs` and `pow`, which leave the work to their operands' own operators."""
    givens = call.positional
    if not givens:
        return None
    values = [containers.pack(m, value) for value, _ in givens]
    edges = [Edge(value, Effect.LIVE, f"operand_{i}", givens[i].expr) for i, value in enumerate(values)]
    iterates = name == "sum" or (name in ("max", "min") and len(givens) == 1)
    terms = values
    if iterates:
        whole = values[0]
        terms = [edge.value for edge in whole.edges] if whole.op is Op.PACK else [whole]
    if any(term.kind is Kind.SEQUENCE for term in terms):
        return m.sequence(call.node, containers.leaves(givens[0].value), False) if name == "sum" else None
    tensor = next((term for term in terms if term.kind in TENSORS), None)
    kinds = {term.kind for term in terms}
    kind = Kind.ARRAY if Kind.ARRAY in kinds else Kind.NUMBER
    kind = Kind.TENSOR if tensor else kind if kinds and kinds <= set(HOST) else Kind.UNKNOWN
    value = m.make(kind, Op.BUILTIN, call.node, edges)
    value.name, value.tags = name, frozenset({name}) & {"sum", "max"}
    ranks, dtypes = [term.rank for term in terms], {term.dtype for term in terms}
    rank = None if None in ranks else max((rank or 0 for rank in ranks), default=None)
    if iterates and values[0].op is not Op.PACK:
        rank = rank - 1 if rank else None
    dtype = tensor.dtype if tensor else dtypes.pop() if len(dtypes) == 1 else None
    return value.shaped(rank, "int" if dtype == "bool" else dtype)


for _name in ("sum", "max", "min", "abs", "pow"):
    handles(f"builtins.{_name}")(partial(_arithmetic, _name))


@handles("numpy.sum")
def _sum_of_generator(m: Machine, call: Call) -> Value | None:
    """NumPy 1 hands a generator to Python's own `sum`."""
    generator = len(call.arguments) == 1 and isinstance(call.arguments[0].expr, ast.GeneratorExp)
    return _arithmetic("sum", m, call) if generator else None


def _number(name: str, m: Machine, call: Call) -> Value | None:
    given = call.get(0)
    if given is None:
        return m.constant(call.node, 0.0 if name == "float" else 0)
    value = given.value
    if m.context.traced and value.kind in (*TENSORS, Kind.UNKNOWN):
        # AutoGraph turns these into casts.
        cast = m.make(
            value.kind, Op.ENTER, call.node, [Edge(value, Effect.LIVE if name == "float" else Effect.FLAT)]
        )
        cast.name = name
        return cast.shaped(value.rank, "float32" if name == "float" else "int")
    return library.call_named(m, f"builtins.{name}", call)


for _name in ("float", "int"):
    handles(f"builtins.{_name}")(partial(_number, _name))


@handles("builtins.print", "builtins.str", "builtins.repr", "builtins.format")
def _show(m: Machine, call: Call) -> Value:
    edges = [Edge(containers.pack(m, value), Effect.SHAPE, "", expr) for value, expr in call.positional]
    use = m.make(Kind.CONSTANT, Op.USE, call.node, edges)
    use.name = "text"
    return use


_TYPES: dict[str, Callable[[Value], bool | None]] = {
    "builtins.list": lambda value: isinstance(value, Sequence) and value.name == "list",
    "builtins.tuple": lambda value: isinstance(value, Sequence) and value.name == "tuple",
    "builtins.dict": lambda value: isinstance(value, Dictionary),
    "builtins.str": lambda value: value.kind is Kind.CONSTANT and None,
    "builtins.float": lambda value: value.kind in HOST and None,
    "builtins.int": lambda value: value.kind is Kind.NUMBER and None,
    "numpy.ndarray": lambda value: value.kind is Kind.ARRAY and (True if value.rank else None),
    "tensorflow.Tensor": lambda value: value.kind is Kind.TENSOR,
    "tensorflow.Variable": lambda value: value.kind is Kind.VARIABLE and ("keras" not in value.tags or None),
}


def _is_instance(m: Machine, value: Value, cls: Value) -> bool | None:
    if value.kind is Kind.UNKNOWN and cls.name in ("numpy.ndarray", "tensorflow.Tensor"):
        tensor = tensorflow_calls.is_tensor(m, value)
        return None if tensor is None else tensor == (cls.name == "tensorflow.Tensor")
    mixed = value.op is Op.JOIN and any(edge.value.kind is not value.kind for edge in value.edges)
    if value.kind in (Kind.UNKNOWN, Kind.FOREIGN) or mixed or isinstance(value, Choice):
        return None
    if isinstance(cls, Class) and isinstance(value, Instance) and value.cls:
        return any(base.node is cls.node for base in classes.lineage(m, value.cls)) or None
    test = _TYPES.get(cls.name) if isinstance(cls, Library) and not isinstance(value, Instance) else None
    return test(value) if test else None


@handles("builtins.isinstance")
def _isinstance(m: Machine, call: Call) -> Value | None:
    if len(call.positional) != 2:
        return None
    (value, expr), (wanted, _) = call.positional
    if value.edges:
        m.make(Kind.NUMBER, Op.USE, call.node, [Edge(value, Effect.SHAPE, "", expr)]).name = "type"
    answers = {_is_instance(m, value, cls) for cls in containers.leaves(wanted)}
    return m.truth(call.node, True if True in answers else False if answers == {False} else None)


@handles("builtins.hasattr")
def _hasattr(m: Machine, call: Call) -> Value:
    value = call.value(0)
    if value is None or call.const(1) != "numpy":
        return m.truth(call.node, None)
    return m.truth(call.node, False if m.context.traced else tensorflow_calls.is_tensor(m, value))


@handles("builtins.getattr")
def _getattr(m: Machine, call: Call) -> Value:
    given, name = call.get(0), call.const(1)
    return (
        attributes.read(m, given, name, call.node) if given and isinstance(name, str) else m.given(call.node)
    )


@handles("builtins.setattr")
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
handles("builtins.property", "functools.cached_property")(partial(_descriptor, "property"))


@handles("functools.partial")
def _partial(m: Machine, call: Call) -> Value | None:
    if not call.positional:
        return None
    (function, _), *fixed = call.positional
    positional = [Argument(containers.hold(m, given, "passed")) for given in fixed]
    keywords = {key: Argument(containers.hold(m, given, "passed")) for key, given in call.keywords.items()}

    def run(later: Call) -> Value:
        merged = Call(
            later.node, positional + later.positional, keywords | later.keywords, later.spread or call.spread
        )
        return calls.call(m, function, merged)

    return Native(m, call.node, run, function)


@handles("functools.reduce")
def _reduce(m: Machine, call: Call) -> Value | None:
    function, given = call.value(0), call.get(1)
    if function is None or given is None:
        return None
    values = list(containers.contents(m, given, call.node).values[:8]) or [m.given(call.node)]
    total = call.value(2) or values[0]
    for value in values[1:] if len(values) > 1 and call.get(2) is None else values:
        total = calls.call(m, function, Call.of(call.node, total, value))
    return total


@handles("copy.copy", "copy.deepcopy")
def _copy(m: Machine, call: Call) -> Value | None:
    value = call.value(0)
    if isinstance(value, Sequence):
        return m.sequence(call.node, *value.items, value.name)
    if isinstance(value, Dictionary):
        return Dictionary(m, call.node, dict(value.entries))
    if value is not None and value.kind is Kind.ARRAY:
        return library.call_named(m, "numpy.copy", call)
    return value if value is not None and value.kind in (Kind.TENSOR, Kind.NUMBER) else m.given(call.node)


@handles("numpy.random.default_rng", "numpy.random.RandomState", "numpy.random.Generator")
def _generator(m: Machine, call: Call) -> Value:
    return m.library(call.node, "numpy.random")
