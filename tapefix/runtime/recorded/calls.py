"""The operations that one call of the user's ran, as the value that the interpreter would make of it."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field

from tapefix.graph.nodes import Conversion, Converter
from tapefix.graph.objects import Call, Instance
from tapefix.graph.values import FORWARD, RESHAPES, Edge, Kind, Op, Role, Value
from tapefix.interpreter.machine import Machine
from tapefix.mapping import Entry
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.verdicts.measured.run import Facts

CONSTANTS = frozenset({"constant", "Const"})
FLOATS = ("float", "bfloat", "complex", "resource", "variant")
_PLUMBING = CONSTANTS | {"ReadVariableOp", "Identity", "Placeholder", "tf.function"}
# The function that an operation is known by, where that is not its own name in lower case.
_SPELLINGS = """AddV2:add Sub:subtract Mul:multiply RealDiv:divide Neg:negative Sum:reduce_sum
    Mean:reduce_mean Max:reduce_max Min:reduce_min Pack:stack Unpack:unstack ConcatV2:concat GatherV2:gather
    StridedSlice:slice SelectV2:where MatMul:matmul ArgMax:argmax ArgMin:argmin FloorDiv:floordiv
    Softmax:nn.softmax LogSoftmax:nn.log_softmax Relu:nn.relu"""
_FUNCTIONS = dict(each.split(":") for each in _SPELLINGS.split())


@dataclass
class Operations:
    """What one call has run so far, and what that does to the gradient of each value that it was given."""

    effects: dict[Value, Effect] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)

    def follow(self, earlier: Operations, own: Effect) -> None:
        """Take in an operand of the latest operation, on whose gradient that has an effect of its `own`."""
        self.names |= earlier.names
        for value, before in earlier.effects.items():
            effect = own if before is Effect.LIVE or own is Effect.STOPPED else before
            if value.kind is Kind.VARIABLE and value.dtype == "int":
                effect = Effect.LIVE  # it never had a gradient to lose
            if self.effects.get(value, Effect.STOPPED) is Effect.STOPPED or effect is Effect.LIVE:
                self.effects[value] = effect


class Calls:
    """Makes the values of one graph, where the machine stands."""

    def __init__(self, m: Machine) -> None:
        self._m = m
        self._layers: dict[int, Instance] = {}

    def value(
        self, node: Facts, site: Facts, ran: Operations, code: ast.AST, estimate: Operations | None
    ) -> Value:
        """The result of a call that ends in a node. Of a loss, all but its `estimate` are labels."""
        m, effects = self._m, set(ran.effects.values())
        edges = [
            Edge(value, effect, label=estimate is not None and value not in estimate.effects)
            for value, effect in sorted(ran.effects.items(), key=lambda pair: pair[0].op is Op.ASSIGN)
        ]
        rank, dtype = 0 if "scalar" in node else None, dtype_of(node["dtype"])
        if node["cut"] == "assigned":
            return self._written(site["api"], edges, code)
        if node["op"] == "gradient":
            return m.make(Kind.TENSOR, Op.GRADIENT, code, edges, rank, dtype)
        if not edges and ran.names <= _PLUMBING | {"unseen"}:
            return m.given(code, Kind.TENSOR, rank, dtype)
        if ran.names <= CONSTANTS or Effect.CUT in effects:
            return self._conversion(Converter.CONSTANT, edges, code, dtype)
        if site["callee"]:
            return self._layer(site["callee"], edges, code, dtype)
        entry = self._entry(ran.names - _PLUMBING, code)
        if Effect.FOREIGN in effects:
            if entry.effect("*", {}) is not Effect.FLAT:
                return m.make(Kind.TENSOR, Op.CALL, code, edges, rank, dtype)
            edges = _with(Effect.FLAT, edges)
        tags = entry.tags if estimate is None else frozenset({Tag.LOSS})
        return m.make(Kind.TENSOR, Op.CALL, code, edges, rank, dtype, tags, entry=entry)

    def _entry(self, names: set[str], code: ast.AST) -> Entry:
        """What the mapping says of a call, by its name in the source or else by its one operation."""
        table, function = self._m.table, code.func if isinstance(code, ast.Call) else None
        entry = table.lookup(self._m.frame.module.imported(function)) if function else None
        if entry and not entry.host and (entry.listed or entry.effect("*", {}) is Effect.FLAT):
            return entry
        op, *others = names - {"Cast"} or names or {"Identity"}
        name = _FUNCTIONS.get(op) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", op).lower()
        if not others and (entry := table.lookup(f"tensorflow.{name}")):
            return entry
        is_score = any(re.match(r"Log(?!ical)|.*CrossEntropy", each) for each in names)
        name = "log_prob" if is_score else self._m.frame.module.callee(code)
        return Entry(f"tensorflow.{name}", {"host": False, "effect": "live"}, listed=False)

    def _layer(self, callee: tuple[int, str], edges: list[Edge], code: ast.AST, dtype: str | None) -> Value:
        m, (number, kind) = self._m, callee
        layer = self._layers.setdefault(number, Instance(m, None, f"keras.layers.{kind}", Call(code)))
        weights = [each._replace(role=Role.WEIGHTS) for each in edges if each.value.kind is Kind.VARIABLE]
        data = [each for each in edges if each.value.kind is not Kind.VARIABLE]
        # Only of a `MODEL` do the verdicts suppose weights that they cannot see.
        op = Op.MODEL if kind == "Embedding" else Op.CALL
        edges = [*(data or [Edge(m.given(code))]), *weights]
        return m.make(Kind.TENSOR, op, code, edges, None, dtype, FORWARD, callee=layer)

    def _written(self, api: str, edges: list[Edge], code: ast.AST) -> Value:
        """What goes into a variable."""
        m = self._m
        if api == "metric":
            return m.make(Kind.TENSOR, Op.CALL, code, _with(Effect.FLAT, edges), tags=frozenset({Tag.METRIC}))
        if api == "variable" and edges and m.context.recording:
            return self._conversion(Converter.VARIABLE, _with(Effect.CUT, edges), code, None)
        return m.make(Kind.TENSOR, Op.ASSIGN, code, edges)

    def _conversion(self, converter: Converter, edges: list[Edge], code: ast.AST, dtype: str | None) -> Value:
        m, original = self._m, edges[0].value
        return m.add(
            Conversion(m, Kind.TENSOR, converter, code, original, tuple(edges), None, dtype, RESHAPES)
        )


def _with(effect: Effect, edges: list[Edge]) -> list[Edge]:
    return [each._replace(effect=effect) for each in edges]


def dtype_of(name: str) -> str | None:
    """A dtype as the mapping names it."""
    if name.startswith(("int", "uint")):
        return "int"
    return name if name.startswith(("float", "bfloat", "complex", "bool")) else None
