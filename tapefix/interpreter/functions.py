"""Defining the project's functions, and following calls into them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix import limits
from tapefix.graph.frames import Frame, Scope
from tapefix.graph.nodes import ContainerType, Handover, Reference
from tapefix.graph.objects import (
    Argument,
    Call,
    Choice,
    Class,
    Deferred,
    Dictionary,
    Function,
    Instance,
    Library,
    Native,
)
from tapefix.graph.values import Kind, Op, Value, now
from tapefix.interpreter import (
    calls,
    classes,
    containers,
    expressions,
    hooks,
    repetition,
    statements,
    summaries,
    unresolved,
)
from tapefix.interpreter.branches import join
from tapefix.interpreter.control import Flow, Visits
from tapefix.interpreter.hooks import HANDLERS
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN
from tapefix.project import scopes


def decorate(m: Machine, value: Value, decorators: list[ast.expr]) -> Value:
    """A function or a class with decorators applied. One that is not understood changes nothing."""
    for decorator in reversed(decorators):
        head = decorator.func if isinstance(decorator, ast.Call) else decorator
        if (known := hooks.decorator.ask(m, value, decorator)) is not None:
            value = known
            continue
        meaning = expressions.evaluate(m, head)
        if underlying(meaning) is not None or (isinstance(meaning, Library) and meaning.name in HANDLERS):
            applied = expressions.evaluate(m, decorator)
        else:
            if (function := underlying(value)) is not None:
                function.wrappers += (meaning.name if isinstance(meaning, Library) else ast.unparse(head),)
            continue
        decorated = calls.call(m, applied, Call.of(decorator, value))
        if not isinstance(value, Class) and isinstance(decorated, (Function, Native)):
            value = decorated
    return value


def accepts(callee: Value, call: Call) -> bool:
    """Whether a call's keywords are not known to raise."""
    function = underlying(callee)
    if function is None or function.definition.args.kwarg:
        return True
    spec = function.definition.args
    return call.keywords.keys() <= {parameter.arg for parameter in (*spec.args, *spec.kwonlyargs)}


def underlying(value: Value | None) -> Function | None:
    """The project's function behind decorators and bindings."""
    while isinstance(value, Native):
        value = value.inner
    return value if isinstance(value, Function) else None


def follow(m: Machine, function: Function, call: Call) -> Value:
    """Interpret one call of a function."""
    definition, caller = function.definition, m.frame
    if caller.depth >= limits.CALL_DEPTH:
        m.note_exhausted()
    if m.context.untaken or caller.depth >= limits.CALL_DEPTH:
        return unresolved.call(m, function, call)
    if (known := summaries.recall(m, function, call)) is not None:
        return known
    callers = caller.chain() if definition in m.running else ()
    around = [frame for frame in callers if frame.function and frame.function.node is definition]
    for each in around:
        each.recurses = True
    if len(around) >= limits.RECURSIVE_CALLS - (not m.context.recording):
        return unresolved.call(m, function, call)
    # A function that takes an unknown structure apart does the same for each part, wherever it calls itself.
    is_part = bool(around) and all(value.kind is Kind.UNKNOWN for value, _ in call.arguments)
    visits = m.visits.setdefault(
        (around[-1],) if is_part else (call.node, definition, *_kinds(m, call)), Visits()
    )
    if is_part and visits.count and visits.escapes == len(m.graph.escapes):
        return unresolved.call(m, function, call)
    if visits.are_enough:
        return repetition.again(m, visits, call)
    graph, is_outermost = m.graph, definition not in m.running
    is_abridged = graph.is_abridged or len(graph.values) > limits.UNABRIDGED_VALUES and m.abridge()
    m.running.add(definition)
    try:
        result, is_pure = repetition.visit(m, visits, _enter, function, call)
    finally:
        if is_outermost:
            m.running.remove(definition)
    if is_pure and is_abridged:
        summaries.note(m, function, call, result)
    return result


def _enter(m: Machine, function: Function, call: Call) -> Value:
    """Run a function's body in a frame of its own."""
    definition, caller, graph = function.definition, m.frame, m.graph
    tapes, start, is_abridged = len(graph.tapes), now(), graph.is_abridged
    scope = Scope(function.scope.module, function.scope, arm=m.journal, id=start)
    frame = Frame(scope.module, scope, function, caller, call.node, call.value(0), m.guess, caller.depth + 1)
    if graph.escapes:
        call = Call(
            call.node,
            [_passed(m, given) for given in call.positional],
            {key: _passed(m, given) for key, given in call.keywords.items()},
            call.spread,
        )
    if not is_abridged:
        graph.frames.append(frame)
    m.calls_of.setdefault(definition, []).append(frame)
    is_initialiser = function.name == "__init__"
    if is_initialiser and isinstance(frame.receiver, Instance) and frame.receiver.initialiser is None:
        frame.receiver.initialiser = frame
    m.frame, m.latest, m.guess = frame, frame, ""
    try:
        _bind_parameters(m, function, call)
        if not m.context.recording:
            frame.arguments = tuple(scope.names.values())
        result = _run(m, frame, definition)
        if frame.recurses and _is_unknown_structure(result, start):
            result = containers.pack(m, result)
    finally:
        m.frame, m.guess = caller, frame.guess
    if is_abridged and tapes == len(graph.tapes) and not is_initialiser:
        _release(frame)
    site = call.node if isinstance(call.node, ast.Call) else None
    return containers.hold(m, Argument(result, site), Handover.RESULT)


def _passed(m: Machine, given: Argument) -> Argument:
    held = containers.hold(m, given, Handover.PASSED)
    return given if held is given.value else Argument(held, given.expr)


def _is_unknown_structure(result: Value, start: int) -> bool:
    """Whether a function has only rebuilt something unknown as each container that it might be."""
    options = result.options if isinstance(result, Choice) else ()
    return any(each.kind is not Kind.OBJECT for each in options) and containers.is_shapeless(result, start)


def _release(frame: Frame) -> None:
    """Have a call that has ended let go of its data, so that what is of no more use is freed at once."""
    frame.arguments, frame.returned, frame.returned_by = (), [], None
    if not frame.scope.is_captured:
        frame.scope.names = {name: each for name, each in frame.scope.names.items() if type(each) is Instance}


def _kinds(m: Machine, call: Call) -> Iterator[object]:
    """What in a call's arguments makes it a different call: code, and under a tape kinds and switches too."""
    for value, _ in call.arguments:
        code = value.cls if isinstance(value, Instance) else underlying(value)
        if code is not None:
            yield code.node
        elif m.context.recording:
            yield value.const if isinstance(value.const, (str, bool)) else value.kind


def _run(m: Machine, frame: Frame, definition: scopes.FunctionNode | ast.Lambda) -> Value:
    if isinstance(definition, ast.Lambda):
        return containers.hold(m, expressions.argument(m, definition.body), Handover.RETURNED)
    flow = statements.run_block(m, definition.body)
    if frame.yield_context is not None:
        generator = m.sequence(definition, dict.fromkeys(frame.yielded), False, ContainerType.ITERATOR)
        generator.entered = frame.yield_context
        return generator
    if not frame.returned and (flow is Flow.RAISE or _is_abstract(definition)):
        return _stand_in(m, frame, definition)
    if flow is Flow.NEXT:
        frame.returned.append(m.constant(definition, None))
    return join(m, definition, frame.returned, frame.returned_by)


def _is_abstract(definition: scopes.FunctionNode) -> bool:
    return all(
        isinstance(statement, ast.Pass)
        or isinstance(statement, ast.Expr)
        and type(statement.value) is ast.Constant
        for statement in definition.body
    )


def _stand_in(m: Machine, frame: Frame, definition: scopes.FunctionNode) -> Value:
    """The result of an abstract method, which some subclass that was not seen implements."""
    assert frame.function is not None
    values = [value for value in frame.scope.names.values() if type(value) is not Deferred]
    return unresolved.call(m, frame.function, Call.of(definition, *values))


def _bind_parameters(m: Machine, function: Function, call: Call) -> None:
    spec, node, names = function.definition.args, call.node, m.frame.scope.names
    positional, keywords = call.positional[: len(spec.posonlyargs) + len(spec.args)], dict(call.keywords)
    for position, (parameter, default) in enumerate(scopes.parameters(spec)):
        given = positional[position] if position < len(positional) else keywords.pop(parameter.arg, None)
        if given is not None:
            value = given.value
        elif default is not None and call.spread is None:
            value = _default(m, function, default)
        elif call.spread is not None and call.spread.edges:
            value = call.spread
        else:
            value = _unknown_parameter(m, parameter, default)
        if parameter.annotation is not None and value.kind is Kind.UNKNOWN and not value.edges:
            classes.annotate(m, value, parameter.annotation, function.scope)
        names[parameter.arg] = value
    if spec.vararg:
        rest = [given.value for given in call.positional[len(positional) :]]
        spread = [call.spread] if call.spread else []
        names[spec.vararg.arg] = m.sequence(node, rest + spread, not spread, ContainerType.TUPLE)
    if spec.kwarg:
        entries: dict[object, Value] = {key: given.value for key, given in keywords.items()}
        if call.spread is not None:
            entries[UNKNOWN] = m.given(node)
        rest_by_name = names[spec.kwarg.arg] = Dictionary(m, node, entries)
        rest_by_name.complete = True


def _default(m: Machine, function: Function, default: ast.expr) -> Value:
    if isinstance(default, ast.Constant):
        return expressions.evaluate(m, default)
    with m.beforehand(function.scope):
        return expressions.evaluate(m, default)


def _unknown_parameter(m: Machine, parameter: ast.arg, default: ast.expr | None) -> Value:
    """What a caller that was not seen passes. A number as the default, or as the type, means a number."""
    literal = default.value if isinstance(default, ast.Constant) else None
    annotation = scopes.last_name(parameter.annotation) if parameter.annotation else ""
    if type(literal) in (int, float) or annotation in ("int", "float"):
        dtype = "float" if type(literal) is float or annotation == "float" else None
        return m.given(parameter, Kind.NUMBER, 0, dtype)
    return Reference(m, Op.GIVEN, parameter, parameter.arg)


def call_bare(m: Machine, callee: Value, node: ast.AST) -> Value:
    """Call something as a caller that was not seen would, with arguments that may be anything."""
    return calls.call(m, callee, Call(node, spread=m.given(node)))
