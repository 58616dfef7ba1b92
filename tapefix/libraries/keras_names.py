"""The project's functions and classes that Keras is told of, and later finds by a string."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.objects import Call, Class, Dictionary, Sequence
from tapefix.graph.values import Value
from tapefix.interpreter import calls, containers, names
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine
from tapefix.libraries.keras_state import KerasState
from tapefix.project import Module

_DECORATOR = "register_keras_serializable"
Definition = ast.FunctionDef | ast.ClassDef


def registered(module: Module) -> Iterator[tuple[str, Definition]]:
    """The top-level definitions that a module registers, each with the name that it gives."""
    for call in module.calls(*module.spellings(_DECORATOR)):
        definition = next(module.ancestors(call))
        if isinstance(definition, Definition) and definition in module.tree.body:
            given = [*call.args[1:2], *(each.value for each in call.keywords if each.arg == "name")]
            yield str(getattr(given[0], "value", "")) if given else definition.name, definition


def _objects(m: Machine, node: ast.AST) -> Dictionary:
    state = m.state(KerasState)
    state.custom_objects = state.custom_objects or Dictionary(m, node, {})
    return state.custom_objects


@handles("keras.utils.get_custom_objects", "keras.saving.get_custom_objects")
def _custom_objects(m: Machine, call: Call) -> Dictionary:
    return _objects(m, call.node)


@handles(
    *(
        f"keras.{part}.{name}"
        for part in ("utils", "saving")
        for name in ("custom_object_scope", "CustomObjectScope")
    )
)
def _scope(m: Machine, call: Call) -> Value:
    for value, _ in call.positional:
        containers.update(m, _objects(m, call.node), value, call.node)
    return m.given(call.node)


def resolve(m: Machine, given: Value) -> Value:
    """An argument of Keras's, with the project's code in place of each string that names some."""
    if isinstance(given, Sequence):
        return m.sequence(given.node, [resolve(m, item) for item in given.items.values], given.items.exact)
    if isinstance(given, Dictionary):
        return Dictionary(m, given.node, {key: resolve(m, item) for key, item in given.entries.items()})
    found = _named(m, given.const) if isinstance(given.const, str) else None
    return calls.call(m, found, Call(given.node)) if isinstance(found, Class) else found or given


def _named(m: Machine, name: str) -> Value | None:
    if name in (objects := _objects(m, m.frame.module.tree).entries):
        return objects[name]
    name, near = name.rpartition(">")[2], m.frame.module.path
    m.project.asked.update(words := m.project.spellings(_DECORATOR, near))
    users = dict.fromkeys(path for word in words for path in m.project.mentioning(word, near))
    paths = (path for path in users if m.project.holds(path, name))
    for module in filter(None, map(m.project.module, paths)):
        for given, definition in registered(module):
            if given == name:
                return names.global_name(m, m.scope_of(module), definition.name, definition)
    return None
