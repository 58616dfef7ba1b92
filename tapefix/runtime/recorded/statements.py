"""The steps that a statement took outside TensorFlow. The run tells its inputs, and the mapping the rest."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tapefix.graph.nodes import ContainerType, Conversion, Converter, Pack, Reference
from tapefix.graph.objects import Argument, Call
from tapefix.graph.values import CONVERTS, GATHERS, RESHAPES, Edge, Kind, Op, Role, Value
from tapefix.interpreter import containers, library, operators
from tapefix.interpreter.machine import Machine
from tapefix.mapping import Entry
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.project.scopes import last_name

_REPEATING = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)
_AS_IN_NUMPY = ("sum", "max", "min", "abs")
_COLLECTS = ("list", "tuple", "dict", "append", "extend", "appendleft")
_HAND_ON = (*_COLLECTS, "zip", "enumerate", "reversed", "sorted")
_COPYING = ("builtins", "copy", "tensorflow", "keras", "tf_keras")


class Escape(NamedTuple):
    """The tensors whose value was taken at once, and the full name of what took it, if that is known."""

    tensors: tuple[Value, ...]
    callee: str
    api: str


Input = Value | Escape


class Statement:
    """One evaluation of some code. `known` has the steps that other evaluations share with it."""

    def __init__(
        self, m: Machine, inputs: Iterable[tuple[ast.AST, Input]], known: dict[tuple[object, ...], Value]
    ) -> None:
        self._m, self._known = m, known
        self._at: dict[ast.AST, list[Input]] = {}
        self._within: dict[ast.AST, list[Input]] = {}
        for code, given in inputs:
            self._at.setdefault(code, []).append(given)
            for outer in (code, *m.frame.module.ancestors(code)):
                self._within.setdefault(outer, []).append(given)

    def handed_to(self, code: ast.AST) -> Value:
        """What some code is given, for it to make a tensor of or to pass to a function."""
        return self.value(code) if code in self._at else self._parts(code)

    def around(self, code: ast.AST) -> ast.AST:
        """The widest expression around an escape that is plainly computed outside TensorFlow."""
        for outer in self._m.frame.module.ancestors(code):
            match outer:
                case ast.BinOp(left, _, right):
                    is_outside = all(e in self._within or isinstance(e, ast.Constant) for e in (left, right))
                case ast.Call(function):
                    is_outside = function is code or self._entry(function) is not None
                case _:
                    is_outside = isinstance(outer, (ast.UnaryOp, ast.Attribute, ast.keyword))
            if not is_outside:
                break
            code = outer
        return code

    def value(self, code: ast.AST) -> Value:
        """What some code comes to."""
        m = self._m
        if code not in self._within:
            return (
                m.constant(code, code.value) if isinstance(code, ast.Constant) else m.given(code, Kind.ARRAY)
            )
        key = code, *self._within[code]
        if key not in self._known:
            values = [each for each in self._at.get(code, ()) if isinstance(each, Value)]
            escapes = [each for each in self._at.get(code, ()) if isinstance(each, Escape)]
            is_repeated = any(isinstance(outer, _REPEATING) for outer in m.frame.module.ancestors(code))
            for together in [[each] for each in escapes] if is_repeated else filter(None, [escapes]):
                tensors = dict.fromkeys(tensor for each in together for tensor in each.tensors)
                values.append(self._leave(code, together[0]._replace(tensors=tuple(tensors))))
            self._known[key] = gathered(m, code, values) if values else self._compute(code)
        return self._known[key]

    def _parts(self, code: ast.AST) -> Value:
        parts = [self.value(each) for each in ast.iter_child_nodes(code) if each in self._within]
        return gathered(self._m, code, parts)

    def _given(self, code: ast.expr) -> Argument:
        return Argument(self.value(code), code)

    def _compute(self, code: ast.AST) -> Value:
        m = self._m
        match code:
            case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
                return operators.binary(m, code, op, self._given(left), self._given(right))
            case ast.UnaryOp(_, operand):
                return operators.unary(m, code, self._given(operand))
            case ast.Compare(left, _, others):
                return operators.compare(m, code, [self._given(each) for each in (left, *others)])
            case ast.Subscript(whole, index, ast.Load()):
                edges = [
                    Edge(self.value(whole), role=Role.WHOLE),
                    Edge(self.value(index), Effect.INDEX, Role.INDEX),
                ]
                return m.make(Kind.ARRAY, Op.INDEX, code, edges, tags=RESHAPES)
            case ast.Call(function) if last_name(function) not in _HAND_ON or self._entry(function):
                return self._call(code)
        return self._parts(code)

    def _entry(self, function: ast.expr) -> Entry | None:
        """What the mapping says of a function outside TensorFlow, by its name in the source."""
        name = self._m.frame.module.imported(function)
        if "." not in name:
            name = f"{'numpy' if name in _AS_IN_NUMPY else 'builtins'}.{name}"
        entry = self._m.table.lookup(name)
        return entry if entry and entry.host else None

    def _call(self, code: ast.Call) -> Value:
        m, function = self._m, code.func
        call = self._arguments(code, {})
        entry = self._entry(function)
        if function in self._within:
            call, entry = call.after(self._given(function)), m.table.lookup(
                f"numpy.ndarray.{last_name(function)}"
            )
            entry = entry if entry and entry.listed else None
        if entry:
            return containers.pack(m, library.apply(m, entry, call))
        callee = Reference(m, Op.GIVEN, function, last_name(function))
        return m.make(
            Kind.ARRAY, Op.OPAQUE, code, [Edge(each.value) for each in call.arguments], callee=callee
        )

    def _arguments(self, code: ast.Call, tensors: dict[ast.expr, list[Value]]) -> Call:
        def given(each: ast.expr) -> Argument:
            if each not in tensors:
                return self._given(each)
            held = [*tensors[each], *([self.value(each)] if each in self._within else ())]
            is_one = len(held) == 1 and not isinstance(each, (ast.List, ast.Tuple, *_REPEATING))
            return Argument(held[0] if is_one else self._listed(each, held), each)

        keywords = {each.arg or "": given(each.value) for each in code.keywords}
        return Call(code, [given(each) for each in code.args], keywords)

    def _listed(self, code: ast.AST, values: Sequence[Value]) -> Value:
        return self._m.add(Pack(self._m, ContainerType.LIST, code, list(values), False))

    def _leave(self, code: ast.AST, escape: Escape) -> Value:
        """The step that takes the value of some tensors."""
        m, tensors = self._m, escape.tensors
        if escape.api == "predict":
            edges = [Edge(each, Effect.CUT) for each in tensors]
            return m.make(Kind.ARRAY, Op.PREDICT, code, edges, tags=CONVERTS)
        if escape.api == "numpy_function":
            edges = [Edge(each, Effect.FOREIGN) for each in tensors]
            return m.make(Kind.ARRAY, Op.OPAQUE, code, edges, tags=frozenset({Tag.NUMPY_FUNCTION}))
        match code:
            case ast.Call(function, [_, *_]) | ast.Call(function, _, [_, *_]) if entry := self._taker(
                function, escape
            ):
                call = self._arguments(code, self._placed(code, entry, tensors))
                return containers.pack(m, library.apply(m, entry, call))
            case ast.Subscript(whole, index, ast.Store()):
                edges = [
                    Edge(self.value(whole), Effect.LIVE, Role.WHOLE, whole),
                    Edge(self.value(index), Effect.INDEX, Role.INDEX),
                    Edge(gathered(m, code, tensors), Effect.CUT, Role.ITEM),
                ]
                return m.make(Kind.ARRAY, Op.STORE, m.frame.module.statement_of(code), edges, tags=GATHERS)
            case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
                is_left = right in self._within or isinstance(right, ast.Constant) or _holds(left, tensors[0])
                other = right if is_left else left
                array = self.value(other) if other in self._within else m.given(other, Kind.ARRAY)
                sides = [Argument(self._listed(code, tensors)), Argument(gathered(m, other, [array], True))]
                return operators.binary(m, code, op, sides[not is_left], sides[is_left])
        is_weights = isinstance(code, ast.Call) and last_name(code.func) == "get_weights"
        converter = Converter.GET_WEIGHTS if is_weights else Converter.NUMPY
        effect = Effect.FLAT if isinstance(code, ast.Compare) else Effect.CUT
        cut = tuple(Edge(each, effect, Role.WHOLE) for each in tensors)
        return m.add(Conversion(m, Kind.ARRAY, converter, code, tensors[0], cut, None, tensors[0].dtype))

    def _taker(self, function: ast.expr, escape: Escape) -> Entry | None:
        """What the mapping says of the call that took a value. None if that only copies it."""
        entry = self._entry(function) or self._m.table.lookup(escape.callee or "numpy.call")
        if entry and entry.host:
            return entry
        is_copy = entry or escape.callee.partition(".")[0] in _COPYING
        return None if is_copy else Entry(escape.callee, {"effect": "foreign"}, listed=False)

    def _placed(self, code: ast.Call, entry: Entry, tensors: Sequence[Value]) -> dict[ast.expr, list[Value]]:
        """The argument that each tensor was: the one that made it, or the first that could be it."""
        arguments = [*code.args, *(each.value for each in code.keywords)]
        names = entry.bind(len(code.args), [each.arg or "" for each in code.keywords]).names
        fitting = [
            each
            for each, name in zip(arguments, names, strict=False)
            if each not in self._within and not isinstance(each, ast.Constant)
            if entry.effect(name, {}) in (Effect.CUT, Effect.FOREIGN)
        ]
        placed: dict[ast.expr, list[Value]] = {}
        for tensor in tensors:
            makers = [each for each in arguments if _holds(each, tensor)]
            free = [each for each in fitting if each not in placed]
            placed.setdefault((makers or free or fitting or arguments)[0], []).append(tensor)
        return placed


def _holds(code: ast.AST, value: Value) -> bool:
    return any(each is value.node for each in ast.walk(code))


def gathered(m: Machine, code: ast.AST, values: Sequence[Value], as_array: bool = False) -> Value:
    """One value that holds some others outside TensorFlow."""
    if len(values) == 1 and (values[0].kind is Kind.ARRAY or not as_array):
        return values[0]
    return m.make(Kind.ARRAY, Op.PACK, code, map(Edge, values))
