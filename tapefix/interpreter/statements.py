"""Statements."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

from tapefix.graph.nodes import Handover, TypeTest
from tapefix.graph.objects import Argument, Call, Class, Deferred, Function, Sequence
from tapefix.graph.values import Value
from tapefix.interpreter import (
    attributes,
    calls,
    containers,
    expressions,
    functions,
    hooks,
    in_place,
    indexing,
    loops,
    names,
    operators,
    type_tests,
)
from tapefix.interpreter.branches import alternatives, branch, join, outcome_of, read_untaken
from tapefix.interpreter.control import Flow, OutOfBudget
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN

_NEXT = Flow.NEXT  # before Python 3.12, reading an enum's member is slow


def run_block(m: Machine, body: Iterable[ast.stmt]) -> Flow:
    """Run statements until one leaves the block."""
    for statement in body:
        m.steps -= 1
        if m.steps < 0:
            raise OutOfBudget
        run = _STATEMENTS.get(type(statement))
        flow = run(m, statement) if run else None
        if flow:
            return flow
    return _NEXT


def assign(m: Machine, target: ast.expr, given: Argument, statement: ast.AST) -> None:
    """Bind a value to the left side of an assignment."""
    if isinstance(target, ast.Name):
        names.bind(m, target.id, given.value)
    elif isinstance(target, ast.Attribute):
        attributes.store(m, expressions.evaluate(m, target.value), target.attr, given)
    elif isinstance(target, ast.Subscript):
        indexing.store(m, target, given, statement)
    elif isinstance(target, (ast.Tuple, ast.List)):
        star = next((i for i, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
        parts = containers.unpack(m, given, len(target.elts), star, target)
        for part, value in zip(target.elts, parts, strict=True):
            assign(m, part.value if isinstance(part, ast.Starred) else part, Argument(value), statement)


def _assign(m: Machine, statement: ast.Assign | ast.AnnAssign) -> None:
    if statement.value is None:
        return
    value = expressions.evaluate(m, statement.value)
    for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
        if type(target) is ast.Name:
            names.bind(m, target.id, value)
        else:
            assign(m, target, Argument(value, statement.value), statement)


def _augment(m: Machine, statement: ast.AugAssign) -> None:
    left = Argument(expressions.evaluate(m, statement.target), statement.target)
    right = Argument(expressions.evaluate(m, statement.value), statement.value)
    if isinstance(statement.op, ast.Add) and containers.extend_in_place(m, left.value, right, statement):
        return
    if own := attributes.special(m, left.value, operators.in_place_name(statement.op), statement):
        assign(m, statement.target, Argument(calls.call(m, own, Call(statement, [right]))), statement)
        return
    if isinstance(statement.target, ast.Subscript) and indexing.augment(m, statement, left.value, right):
        return
    # A counter is seen for a step or two, but the program runs it for many.
    result = operators.binary(m, statement, statement.op, left, right, folds=False)
    in_place.show_elsewhere(m, statement, left.value, result)
    assign(m, statement.target, Argument(result), statement)


def _if(m: Machine, statement: ast.If) -> Flow:
    test, holds, tests = statement.test, True, m.type_tests
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test, holds = test.operand, False
    tested = condition = expressions.evaluate(m, test)
    if isinstance(statement.test, ast.UnaryOp) and not holds:
        condition = expressions.negate(m, statement.test, Argument(tested, test))
    taken = outcome_of(m, statement.test, condition, m.type_tests != tests)
    if taken is None:
        first = partial(_assuming, m, test, tested, holds, statement.body)
        second = partial(_assuming, m, test, tested, not holds, statement.orelse)
        return branch(m, statement, (first, second) if statement.orelse else (first, _nothing), condition)
    chosen, skipped = (statement.body, statement.orelse) if taken else (statement.orelse, statement.body)
    if skipped and m.type_tests == tests and tested not in m.assumed and _may_train(m, skipped):
        arms = [partial(run_block, m, statement.body), partial(run_block, m, statement.orelse)]
        return branch(m, statement, arms, condition)
    read_untaken(m, partial(run_block, m, skipped))
    return run_block(m, chosen)


def _nothing() -> Flow:
    return Flow.NEXT


def _assuming(m: Machine, test: ast.expr, tested: Value, outcome: bool, body: list[ast.stmt]) -> Flow:
    """Run one arm of an `if`, in which its test is known to have come out one way."""
    m.assumed[tested] = outcome
    try:
        if not isinstance(tested, TypeTest):
            return run_block(m, body)
        with type_tests.narrowed(m, test, tested, outcome):
            return run_block(m, body)
    finally:
        m.assumed.pop(tested, None)


def _may_train(m: Machine, skipped: list[ast.stmt]) -> bool:
    """Whether code behind a switch that is off today has a tape, or is a part of a script that may."""
    frame = m.frame
    script = frame.function is None and frame.scope.running and not m.context.recording
    return any(
        hooks.opens_tape.ask(frame.module, inner)
        or (script and isinstance(inner, (ast.Expr, ast.For, ast.While)))
        for inner in skipped
    )


def _try(m: Machine, statement: ast.Try) -> Flow:
    flow = run_block(m, statement.body) or run_block(m, statement.orelse)

    def handle(handler: ast.ExceptHandler) -> Flow:
        if handler.name:
            names.bind(m, handler.name, m.given(handler))
        return run_block(m, handler.body)

    handlers = [partial(handle, handler) for handler in statement.handlers]
    if flow is Flow.RAISE and handlers:
        flow = branch(m, statement, handlers)
    else:
        for handler in handlers:
            read_untaken(m, handler)
    return run_block(m, statement.finalbody) or flow


def _with(m: Machine, block: ast.With | ast.AsyncWith) -> Flow:
    """Run a `with` block, under whatever tapes it opens or pauses."""
    before = m.context
    for item in block.items:
        managers = alternatives(expressions.evaluate(m, item.context_expr))
        bound = join(m, block, [value for manager in managers for value in _enter(m, manager, block)])
        if item.optional_vars is not None:
            assign(m, item.optional_vars, Argument(bound), block)
    opened = m.context.recording - before.recording
    with m.under_tape() if opened else nullcontext():
        flow = run_block(m, block.body)
    if opened:
        hooks.tapes_closed.ask(m, block, opened)
    if m.context is not before:
        m.context = m.context._replace(recording=before.recording, paused=before.paused, trace=before.trace)
    return flow


def _enter(m: Machine, manager: Value, block: ast.With | ast.AsyncWith) -> Iterable[Value]:
    if (known := hooks.context_entered.ask(m, manager, block)) is not None:
        return known
    if isinstance(manager, Sequence) and manager.entered is not None:
        m.context = m.context._replace(recording=m.context.recording | manager.entered.recording)
        return manager.items.values
    enter = attributes.special(m, manager, "__enter__", block)
    return [calls.call(m, enter, Call(block))] if enter else []


def _match(m: Machine, statement: ast.Match) -> Flow:
    subject = expressions.evaluate(m, statement.subject)
    if any(isinstance(case.pattern, ast.MatchClass) for case in statement.cases):
        type_tests.note_test(m, Argument(subject, statement.subject), statement.subject)

    def arm(case: ast.match_case) -> Flow:
        for pattern in ast.walk(case.pattern):
            if isinstance(pattern, (ast.MatchAs, ast.MatchStar)) and pattern.name:
                part = (
                    subject if pattern is case.pattern else containers.element(m, Argument(subject), pattern)
                )
                names.bind(m, pattern.name, part)
        return run_block(m, case.body)

    arms: list[Callable[[], Flow]] = []
    for case in statement.cases:
        literal = case.pattern.value if isinstance(case.pattern, ast.MatchValue) else None
        decided = isinstance(literal, ast.Constant) and subject.const is not UNKNOWN
        if isinstance(literal, ast.Constant) and decided and literal.value != subject.const:
            read_untaken(m, partial(arm, case))
            continue
        arms.append(partial(arm, case))
        if case.guard is None and (
            decided or isinstance(case.pattern, ast.MatchAs) and not case.pattern.pattern
        ):
            return branch(m, statement, arms)
    return branch(m, statement, [*arms, _nothing])


def _return(m: Machine, statement: ast.Return) -> Flow:
    if statement.value is None:
        m.frame.returned.append(m.constant(statement, None))
    else:
        value = expressions.evaluate(m, statement.value)
        m.frame.returned.append(containers.hold(m, Argument(value, statement.value), Handover.RETURNED))
        hooks.returned.ask(m, value, statement.value)
    return Flow.RETURN


def _define(m: Machine, statement: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
    scope = m.capture()

    def make() -> Value:
        if isinstance(statement, ast.ClassDef):
            return functions.decorate(m, Class(m, statement, scope), statement.decorator_list)
        return functions.decorate(m, Function(m, statement, scope), statement.decorator_list)

    made = Deferred(m, statement, make)
    names.bind(m, statement.name, made)
    # A decorator may put it into a registry. At a module's top level, `registrations.py` sees to that.
    if statement.decorator_list and m.frame.function is not None and not m.context.untaken:
        names.force(m, made)


def _declare(m: Machine, statement: ast.Global | ast.Nonlocal) -> None:
    scope = m.frame.scope
    for name in statement.names:
        home = scope.parent or scope
        while home.parent is not None and (isinstance(statement, ast.Global) or name not in home.names):
            home = home.parent
        scope.outer[name] = home


def _evaluate(m: Machine, statement: ast.Expr) -> None:
    expressions.evaluate(m, statement.value)


def _assert(m: Machine, statement: ast.Assert) -> None:
    expressions.evaluate(m, statement.test)
    if statement.msg is not None:
        expressions.evaluate_untaken(m, statement.msg)


def _raise(m: Machine, statement: ast.Raise) -> Flow:
    if statement.exc is not None:
        expressions.evaluate_untaken(m, statement.exc)
    return Flow.RAISE


def _delete(m: Machine, statement: ast.Delete) -> None:
    for target in statement.targets:
        if isinstance(target, ast.Subscript):
            whole = expressions.evaluate(m, target.value)
            containers.remove(m, whole, expressions.evaluate(m, target.slice))


_STATEMENTS: dict[type[ast.stmt], Callable[[Machine, Any], Flow | None]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.Expr: _evaluate,
    ast.Assert: _assert,
    ast.Delete: _delete,
    ast.If: _if,
    ast.Try: _try,
    ast.Match: _match,
    ast.Return: _return,
    ast.FunctionDef: _define,
    ast.AsyncFunctionDef: _define,
    ast.ClassDef: _define,
    ast.Global: _declare,
    ast.Nonlocal: _declare,
    ast.Import: lambda m, statement: names.run_import(m, statement),
    ast.ImportFrom: lambda m, statement: names.run_import(m, statement),
    ast.For: lambda m, statement: loops.run_for(m, statement),
    ast.AsyncFor: lambda m, statement: loops.run_for(m, statement),
    ast.While: lambda m, statement: loops.run_while(m, statement),
    ast.With: _with,
    ast.AsyncWith: _with,
    ast.Raise: _raise,
    ast.Break: lambda m, statement: Flow.BREAK,
    ast.Continue: lambda m, statement: Flow.CONTINUE,
}
if sys.version_info >= (3, 11):
    _STATEMENTS[ast.TryStar] = _try
