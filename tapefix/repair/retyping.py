"""Carrying the change of type through the graph, until each piece of code has one rewrite."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from tapefix import limits
from tapefix.graph.frames import Frame
from tapefix.graph.objects import dotted
from tapefix.graph.values import Edge, Kind, Op, Value
from tapefix.mapping import Table
from tapefix.mapping.operands import UNKNOWN, Operand
from tapefix.repair import steps
from tapefix.repair.aliases import changes_in_place
from tapefix.repair.graph_index import Place, grouped, place_of
from tapefix.repair.retyped import (
    FLOATS,
    HOST_KINDS,
    Input,
    NoRepair,
    Retyped,
    Rewrite,
    comes_from_numpy,
    common,
    either,
    is_literal,
    is_repeatable,
)
from tapefix.repair.subgraph import Subgraph


@dataclass
class _Visit:
    value: Value
    inputs: list[Input]
    rewrite: Rewrite | NoRepair


@dataclass
class Retyping:
    """The rewrites that make a subgraph's path compute in TensorFlow, and keep its other users working.

    One piece of code may run many times with different operands. Where those would need different
    rewrites, it gets the one that is right for what they have in common.
    """

    subgraph: Subgraph
    table: Table
    takes_part: Callable[[Frame], bool]
    after: dict[Value, Retyped] = field(default_factory=dict)
    rewrites: dict[Place, tuple[Value, Rewrite]] = field(default_factory=dict)
    _edited: set[Place] = field(default_factory=set)
    _merged: dict[Place, list[Input]] = field(default_factory=dict)

    def solve(self) -> None:
        """Fill in `after` and `rewrites`, or raise `NoRepair`."""
        values = [value for value in self.subgraph.values if self.takes_part(value.frame)]
        for _ in range(limits.RETYPING_ROUNDS):
            visits = self._sweep(values)
            if not self._reconcile(visits):
                break
        else:
            raise NoRepair("the types of the values on the way do not settle")
        for place, group in visits.items():
            for visit in group:
                if isinstance(visit.rewrite, NoRepair):
                    raise NoRepair(visit.rewrite.reason, visit.rewrite.value or visit.value)
                if place in self.rewrites and self.rewrites[place][1].changes != visit.rewrite.changes:
                    raise NoRepair("it runs in ways that need different rewrites", visit.value)
                self.rewrites.setdefault(place, (visit.value, visit.rewrite))

    def _sweep(self, values: Iterable[Value]) -> dict[Place, list[_Visit]]:
        after = self.after = {}
        visits: dict[Place, list[_Visit]] = {}
        for value in values:
            place = place_of(value)
            touched = any(
                each.value in after and not self._is_copied_first(value, each) for each in value.edges
            )
            if not (touched or value in self.subgraph.seeds or place in self._edited):
                continue
            inputs = [self._input(value, edge) for edge in value.edges]
            merged = self._merged.get(place)
            fitting = merged if merged is not None and len(merged) == len(inputs) else None
            rewrite = self._attempt(value, fitting or inputs)
            visits.setdefault(place, []).append(_Visit(value, inputs, rewrite))
            if isinstance(rewrite, NoRepair):
                continue
            result = rewrite.result
            if fitting and not rewrite.changes:
                own = self._attempt(value, inputs)
                result = own.result if isinstance(own, Rewrite) and touched else None
            if result is not None:
                known = result.now._replace(rank=result.now.rank if value.rank is None else value.rank)
                after[value] = result._replace(now=known)
        return visits

    def _attempt(self, value: Value, inputs: list[Input]) -> Rewrite | NoRepair:
        try:
            return steps.rewrite(self.subgraph, self.table, value, inputs)
        except NoRepair as refusal:
            return refusal

    def _reconcile(self, visits: dict[Place, list[_Visit]]) -> bool:
        """Note which places are edited, and merge those that disagree. Whether anything was new."""
        new = False
        for place, group in visits.items():
            changes = [
                visit.rewrite.changes if isinstance(visit.rewrite, Rewrite) else None for visit in group
            ]
            if any(changes) and place not in self._edited:
                self._edited.add(place)
                new = new or self.subgraph.evaluations[place] > len(group)
            if place in self._merged or any(each != changes[0] for each in changes):
                alike = [visit.inputs for visit in group if len(visit.inputs) == len(group[0].inputs)]
                merged = [_merge(list(column)) for column in zip(*alike, strict=True)]
                new = new or self._merged.get(place) != merged
                self._merged[place] = merged
        return new

    def _input(self, user: Value, edge: Edge) -> Input:
        value, code = edge.value, edge.expr
        was = self._operand(value, before=True)
        if self._is_copied_first(user, edge):
            return Input(edge, was, was, False)
        retyped = self.after.get(value)
        now = self._operand(value, before=False)
        other_types = retyped.other_types if retyped else ()
        is_computed = value.node is code and value.op is Op.CALL  # as `x.T` is
        if retyped and self._only_loses_its_numpy(value, code):
            code = value.subject.expr
        now = now._replace(
            literal=is_literal(code),
            repeatable=is_repeatable(code) and (value.op is Op.PACK or not other_types) and not is_computed,
        )
        if now.carries and now.dtype not in FLOATS and not now.repeatable:
            now = now._replace(dtype_code=self._dtype_code(user, value))
        if value.op is Op.PACK:
            return Input(
                edge, was, now, retyped is not None, other_item_types=tuple(dict.fromkeys(other_types))
            )
        return Input(edge, was, now, retyped is not None, other_types)

    def _only_loses_its_numpy(self, value: Value, code: ast.expr | None) -> bool:
        """Whether some code is `x.numpy()`, of which only the `x` will be left."""
        is_plain = (
            value.op is Op.DETACH and value.node is code and value.subject.value.kind is not Kind.VARIABLE
        )
        return (
            is_plain and place_of(value) not in self.subgraph.widened and value not in self.subgraph.stopped
        )

    def _is_copied_first(self, user: Value, edge: Edge) -> bool:
        """Whether an operand is an array again by now, since the same statement changes it in place."""
        for change in self._changes.get(edge.value, ()):
            module, code = change.frame.module, change.subject.expr
            if change is user or change.frame is not user.frame or edge.expr is None or code is None:
                continue
            together = module.statement_of(change.node) is module.statement_of(user.node)
            if together and ast.unparse(edge.expr) == ast.unparse(code):
                return True
        return False

    @cached_property
    def _changes(self) -> dict[Value, list[Value]]:
        """The steps beside the path that change each array in place."""
        changes = (
            each
            for each in self.subgraph.values
            if changes_in_place(each) and not self.subgraph.converts(each)
        )
        return grouped(changes, lambda change: change.subject.value)

    def _operand(self, value: Value, before: bool) -> Operand:
        if not before and value in self.after and value.op is not Op.PACK:
            return self.after[value].now._replace(carries=self.subgraph.carries(value))
        operand = value.operand()
        if value.kind is Kind.OBJECT:
            const = {"builtins.float": "float", "builtins.int": "int"}.get(dotted(value), value.const)
            return operand if const is UNKNOWN else Operand("other", const=const)
        if operand.kind == "unknown" and comes_from_numpy(value):
            operand = operand._replace(kind="array")
        if self.subgraph.doubts_float32 and operand.dtype == "float32" and value.kind is not Kind.ARRAY:
            operand = operand._replace(dtype=None)
        if before:
            return operand
        carries = self.subgraph.carries(value)
        if value.op is Op.PACK:
            items = tuple(self._operand(edge.value, before) for edge in value.edges)
            dtypes = {item.dtype for item in items if item.carries}
            dtype = operand.dtype if not dtypes else dtypes.pop() if len(dtypes) == 1 else None
            sample = items if len(items) <= limits.RETYPED_ITEMS else tuple(dict.fromkeys(items))
            length = operand.length if sample is items else None
            return operand._replace(items=sample, length=length, dtype=dtype, carries=carries)
        return operand._replace(
            kind="tensor" if carries and operand.kind == "unknown" else operand.kind, carries=carries
        )

    def _dtype_code(self, user: Value, value: Value) -> str | None:
        """The dtype of a name within an operand that the operand surely has the dtype of."""
        pending = [value]
        while pending:
            current = pending.pop()
            for edge in current.edges:
                inner = edge.value
                if not self.subgraph.carries(inner) or inner.op is Op.PACK or edge.expr is None:
                    continue
                settled = inner not in self.after or not self.after[inner].other_types
                if isinstance(edge.expr, ast.Name) and settled and current.frame is user.frame:
                    return f"{edge.expr.id}.dtype"
                if inner.node is edge.expr and inner.op in (Op.CALL, Op.OPERATOR, Op.INDEX, Op.DETACH):
                    pending.append(inner)
        return None


def _merge(inputs: list[Input]) -> Input:
    changed = [each for each in inputs if each.changed] or inputs
    now, other_types = either([Retyped(each.now, each.other_types) for each in inputs])
    was = common([each.was for each in changed])
    if {each.was.kind for each in changed} == set(HOST_KINDS):
        was = was._replace(kind="array")
    inner = [
        other_type
        for each in inputs
        for other_type in (each.other_item_types if each.changed else each.was.items)
    ]
    first, others = changed[0], tuple(each.edge.value for each in inputs if each is not changed[0])
    return Input(first.edge, was, now, first.changed, other_types, tuple(dict.fromkeys(inner)), others)
