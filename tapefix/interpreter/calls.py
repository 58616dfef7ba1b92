"""Dispatching a call by what is called."""

from __future__ import annotations

from functools import partial

from tapefix.graph.objects import Call, Choice, Class, Function, Instance, Library, Native
from tapefix.graph.values import Kind, Value
from tapefix.interpreter import attributes, classes, exclusions, functions, hooks, library, unresolved
from tapefix.interpreter.branches import choose
from tapefix.interpreter.machine import Machine


def call(m: Machine, callee: Value, given: Call) -> Value:
    """The result of calling anything."""
    if m.context.recording:
        m.called_under_tape.add(callee)
    if isinstance(callee, Library):
        return library.call(m, callee, given)
    if isinstance(callee, Native):
        return callee.run(given)
    if isinstance(callee, Function):
        return functions.follow(m, callee, given)
    if isinstance(callee, Class):
        return classes.construct(m, callee, given)
    if isinstance(callee, Choice):
        possible = exclusions.possible(m, callee)
        options = [option for option in possible if functions.accepts(option, given)] or possible
        m.steps -= len(options)  # each is work, though most may run no statement
        return choose(m, given.node, [partial(_call_option, m, option, given) for option in options])
    if isinstance(callee, Instance):
        if (own := attributes.method(m, callee, "__call__", given.node)) is not None:
            return call(m, own, given)
        if (result := hooks.instance_call.ask(m, callee, given)) is not None:
            return result
    # What NumPy makes to be called, such as a `poly1d`, computes in NumPy.
    if callee.kind is Kind.FOREIGN or (callee.entry is not None and callee.entry.host):
        return library.call_foreign(m, callee, given)
    return unresolved.call_guessing(m, callee, given)


def _call_option(m: Machine, option: Value, given: Call) -> Value:
    """One arm of a call of several things. The arms in which that thing was made have been taken too."""
    if arms := exclusions.arms_of(option):
        m.arms = tuple(dict((*m.arms, *arms)).items())
    return call(m, option, given)
