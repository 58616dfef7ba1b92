"""Tests of a value's type, by which a helper serves both NumPy and TensorFlow."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tapefix.graph.nodes import ContainerType, Inspection, Purpose, TypeTest
from tapefix.graph.objects import (
    Argument,
    Call,
    Choice,
    Class,
    Dictionary,
    Instance,
    Library,
    Sequence,
    dotted,
)
from tapefix.graph.values import HOST, TENSORS, Edge, Kind, Op, Value
from tapefix.interpreter import classes, containers
from tapefix.interpreter.branches import join
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag

_SCALARS = (
    *("builtins.float", "builtins.int", "builtins.complex", "numbers.Number", "numbers.Real"),
    *("numpy.generic", "numpy.number", "numpy.floating", "numpy.float32", "numpy.float64"),
)
_MAPPINGS = ("builtins.dict", "collections.abc.Mapping", "collections.Mapping", "typing.Mapping")
_SEQUENCES = ("collections.abc.Sequence", "collections.Sequence", "typing.Sequence")
_OF_NONE = ("builtins.object", "types.NoneType", "collections.abc.Hashable", "typing.")
_TYPES: dict[str, Callable[[Value], bool | None]] = {
    **dict.fromkeys(_SCALARS, lambda value: value.kind in HOST and None),
    "builtins.list": lambda value: isinstance(value, Sequence) and value.container is ContainerType.LIST,
    "builtins.tuple": lambda value: isinstance(value, Sequence) and value.container is ContainerType.TUPLE,
    "builtins.set": lambda value: isinstance(value, Sequence) and None,
    **dict.fromkeys(_MAPPINGS, lambda value: isinstance(value, Dictionary)),
    **dict.fromkeys(_SEQUENCES, lambda value: _is_listed(value) and None),
    "builtins.str": lambda value: value.kind is Kind.CONSTANT and None,
    "builtins.int": lambda value: value.kind is Kind.NUMBER and None,
    "numpy.ndarray": lambda value: value.kind is Kind.ARRAY and (True if value.rank else None),
    "tensorflow.Tensor": lambda value: value.kind is Kind.TENSOR,
    "tensorflow.Variable": lambda value: value.kind is Kind.VARIABLE
    and (Tag.KERAS not in value.tags or None),
}


def _is_listed(value: Value) -> bool:
    """Whether a value may be a list, a tuple or a string."""
    return isinstance(value, Sequence) or (value.kind is Kind.CONSTANT and value.const is not None)


def _is_instance(m: Machine, value: Value, cls: Value) -> bool | None:
    numeric = dotted(cls) in ("numpy.ndarray", "tensorflow.Tensor", *_SCALARS)
    if value.kind is Kind.UNKNOWN and numeric and is_tensor(m, value):
        return dotted(cls) == "tensorflow.Tensor"
    if value.kind is Kind.UNKNOWN or isinstance(value, Choice):
        # If it is an array it has no gradient to lose, so only the other arm can matter to a tape.
        derived = m.context.recording and (value.edges or isinstance(value, Choice))
        return False if dotted(cls) == "numpy.ndarray" and derived else None
    if value.const is None and isinstance(cls, (Class, Library)):
        return None if dotted(cls).startswith(_OF_NONE) else False
    mixed = value.op is Op.JOIN and any(edge.value.kind is not value.kind for edge in value.edges)
    if value.kind is Kind.FOREIGN or mixed:
        return None
    if isinstance(cls, Class):
        return _is_of_class(m, value, cls)
    test = _TYPES.get(dotted(cls)) if isinstance(cls, Library) and not isinstance(value, Instance) else None
    return test(value) if test else None


def _is_of_class(m: Machine, value: Value, cls: Class) -> bool | None:
    own = value.cls if isinstance(value, (Instance, Sequence)) else None
    bases = classes.lineage(m, own) if own else []
    if any(base.node is cls.node for base in bases):
        return True
    if isinstance(value, Instance):
        # One that was not seen to be made may be of a subclass.
        is_known = own is not None and not isinstance(value.node, ast.ClassDef)
        is_known = is_known and all(isinstance(base, (Class, Library)) for base in bases)
    else:
        is_plain = isinstance(value, (Sequence, Dictionary)) or value.kind in (Kind.TENSOR, Kind.ARRAY)
        is_known = is_plain and all(isinstance(base, Class) for base in classes.lineage(m, cls))
    return False if is_known and not classes.adopts_others(m, cls) else None


def _is_any(m: Machine, value: Value, wanted: Value) -> bool | None:
    answers = {_is_instance(m, value, cls) for cls in containers.leaves(wanted)}
    return True if True in answers else False if answers == {False} else None


def _type_of(m: Machine, given: Argument, node: ast.AST) -> Value:
    value, expr = given
    edges = (Edge(value, Effect.SHAPE, expr=expr),) if value.edges else ()
    return m.add(Inspection(m, Purpose.TYPE, node, edges, Kind.UNKNOWN, owner=value))


def note_test(m: Machine, given: Argument | None, node: ast.AST) -> None:
    """Note that a computed value's type is tested, so that a repair keeps the answer."""
    if given is not None and given.value.edges:
        _type_of(m, given, node)


@handles("builtins.isinstance")
def _isinstance(m: Machine, call: Call) -> Value | None:
    if len(call.positional) != 2:
        return None
    (value, _), (wanted, _) = call.positional
    note_test(m, call.get(0), call.node)
    m.type_tests += 1
    answer = _is_any(m, value, wanted)
    return TypeTest(m, call.node, value, wanted) if answer is None else m.constant(call.node, answer)


@contextmanager
def narrowed(m: Machine, test: ast.expr, answer: TypeTest, outcome: bool) -> Iterator[None]:
    """Within one arm of `if isinstance(x, ...)`, have `x` be only those of its values that lead there."""
    if not (answer.node is test and answer.tested.op is Op.JOIN and isinstance(test, ast.Call) and test.args):
        yield
        return
    value, wanted = answer.tested, answer.wanted
    options = [edge.value for edge in value.edges if edge.effect is Effect.LIVE]
    fitting = [option for option in options if _is_any(m, option, wanted) in (outcome, None)]
    store, key = _holder_of(m, test.args[0])
    if store.get(key) is not value or len(fitting) in (0, len(options)):
        yield
        return
    narrow = join(m, value.node, fitting)
    m.write(store, key, narrow)
    yield
    if store.get(key) is narrow:
        m.write(store, key, value)


def _holder_of(m: Machine, code: ast.expr) -> tuple[dict[object, Value], str]:
    """Where a local name, or an attribute of one, is kept."""
    names = m.frame.scope.names
    match code:
        case ast.Name(name):
            return names, name
        case ast.Attribute(ast.Name(name), attribute) if isinstance(owner := names.get(name), Instance):
            return owner.fields, attribute
    return {}, ""


def is_tensor(m: Machine, value: Value) -> bool | None:
    """Whether a value is a tensor. What unknown code gives under a tape or a trace is taken for one."""
    if value.kind is not Kind.UNKNOWN:
        return value.kind in TENSORS
    watched = any(watch.value is value for tape in m.context.recording for watch in tape.watched)
    computed = (value.edges and value.context.recording) or value.context.traced
    return True if watched or computed else None


@handles("builtins.type")
def _type(m: Machine, call: Call) -> Value | None:
    if len(call.positional) != 1:
        return None
    given = call.positional[0]
    value = given.value
    return value.cls if isinstance(value, Instance) and value.cls else _type_of(m, given, call.node)


def compare(m: Machine, test: ast.cmpop, left: Value, right: Value) -> bool | None:
    """How `type(x) is C` and its like come out. Only a mismatch is sure, as `x` may be of a subclass."""
    if left.owner is None or _is_any(m, left.owner, right) is not False:
        return None
    return isinstance(test, (ast.IsNot, ast.NotEq, ast.NotIn))


@handles("numpy.isscalar")
def _isscalar(m: Machine, call: Call) -> Value | None:
    value = call.value(0)
    note_test(m, call.get(0), call.node)
    return m.truth(call.node, False) if value and is_tensor(m, value) else None


@handles("builtins.hasattr")
def _hasattr(m: Machine, call: Call) -> Value:
    value = call.value(0)
    if value is None or call.const(1) != "numpy":
        note_test(m, call.get(0), call.node)
        return m.truth(call.node, None)
    return m.truth(call.node, False if m.context.traced else is_tensor(m, value))
