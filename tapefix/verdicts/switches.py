"""Debugging code behind a setting, which a program that is traced leaves switched off."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from tapefix.graph.nodes import Option
from tapefix.graph.tapes import Graph
from tapefix.graph.values import Value
from tapefix.graph.walks import reachable
from tapefix.mapping.operands import UNKNOWN
from tapefix.verdicts import guards, tracing
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import options


def unavoidable(graph: Graph, steps: Iterable[Value], every: list[Paths]) -> list[Value]:
    """Some traced steps, less those of each trace in which they may all be switched off."""
    by_trace: dict[object, list[Value]] = {}
    for step in steps:
        by_trace.setdefault(step.context.trace, []).append(step)
    asked: dict[object, list[Paths]] = {}
    for paths in every if by_trace else ():
        for tape in {paths.query.tape, paths.target.context.trace}:
            asked.setdefault(tape, []).append(paths)
    found = []
    for own in by_trace.values():
        tapes = {tape for step in own for tape in (step.context.trace, *step.context.recording)}
        if not _may_all_be_off(graph, own, [paths for tape in tapes for paths in asked.get(tape, ())]):
            found += own
    return sorted(found, key=lambda step: step.id)


def _may_all_be_off(graph: Graph, steps: list[Value], every: list[Paths]) -> bool:
    """Whether some choice of settings runs none of these steps, and no target needs one of them."""
    if any(step in paths.inputs for paths in every for step in steps):
        return False
    asking = {
        (test.code, test.holds)
        for paths in every
        for test in guards.tests_before(paths.query.frame, paths.query.node)
    }
    switches = [
        {
            (test.code, test.holds)
            for test in guards.tests_before(step.frame, step.node)
            if _is_switch(graph, test)
        }
        - asking
        for step in steps
    ]
    used = {each for tests in switches for each in tests}
    return all(any((code, not holds) not in used for code, holds in tests) for tests in switches)


def _is_switch(graph: Graph, test: guards.Test) -> bool:
    """Whether a test in traced code asks for a setting that is not known.

    Both arms are traced if it is a tensor, and a count comes out the other way sooner or later.
    """
    conditions = graph.conditions.get(test.code)
    if not conditions or any(map(_counts, ast.walk(test.code))):
        return False
    return not any(_may_come_out(each, test.holds) for each in conditions)


def _counts(code: ast.AST) -> bool:
    """Whether a part of a test is arithmetic, or compares a plain variable with what may be a number."""
    match code:
        case ast.Compare(_, _, [ast.Constant(str() | None)]):
            return False
        case ast.Compare(left, _, right):
            return any(isinstance(each, ast.Name) for each in (left, *right))
    return isinstance(code, ast.BinOp)


def _may_come_out(condition: Value, holds: bool) -> bool:
    """Whether a condition may come out one way with no setting changed."""
    usual = (condition.choices if isinstance(condition, Option) else None) or condition
    if usual.const is not UNKNOWN:
        return bool(usual.const) is holds
    arms = reachable([condition], options)
    return any(map(tracing.is_traced, arms))
