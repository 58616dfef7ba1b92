"""Reading and writing attributes."""

from __future__ import annotations

import ast

from tapefix import limits
from tapefix.graph.nodes import Handover, Reference
from tapefix.graph.objects import (
    Argument,
    Call,
    Choice,
    Class,
    Component,
    Dictionary,
    Function,
    Instance,
    Library,
    Native,
    Object,
    Package,
    Recorder,
    Sequence,
    Super,
)
from tapefix.graph.values import Kind, Op, Role, Value
from tapefix.interpreter import calls, classes, containers, exclusions, functions, hooks, library, names
from tapefix.interpreter.branches import alternatives, join
from tapefix.interpreter.machine import Machine
from tapefix.project import scopes

_SET_UP = ("build", "create", "init", "make", "setup", "set_up", "define", "load", "compile")


def read(m: Machine, given: Argument, name: str, node: ast.AST) -> Value:
    """An attribute of anything."""
    owner = given.value
    if type(owner) is Library:
        if name not in owner.members:
            owner.members[name] = m.library(node, f"{owner.name}.{name}")
        return owner.members[name]
    if not isinstance(owner, Object):
        if owner.attributes and name in owner.attributes:
            return names.force(m, owner.attributes[name])
        found = hooks.data_attribute.ask(m, given, name, node)
    elif isinstance(owner, Instance):
        found = _of_instance(m, owner, name, node)
    elif isinstance(owner, Package):
        found = hooks.object_attribute.ask(m, owner, name, node) or names.member(m, owner, name, node)
    elif isinstance(owner, Sequence):
        found = _of_sequence(m, owner, name, node)
    elif isinstance(owner, Dictionary):
        found = containers.method(m, owner, name, node)
    elif isinstance(owner, Recorder):
        found = hooks.object_attribute.ask(m, owner, name, node)
    elif isinstance(owner, Super):
        found = _of_super(m, owner, name, node)
    elif name == "__name__" and isinstance(owner, (Class, Function)):
        found = m.constant(node, owner.name)
    elif isinstance(owner, Class):
        found = _of_class(m, owner, name, node)
    elif isinstance(owner, Choice):
        options = exclusions.possible(m, owner)
        found = join(m, node, [read(m, Argument(option, given.expr), name, node) for option in options])
    else:
        found = None
    return found or unknown(m, given, name, node)


def unknown(m: Machine, given: Argument, name: str, node: ast.AST) -> Value:
    """An attribute of which nothing is known, except that it is the same each time that it is read."""
    owner = given.value
    if owner.attributes is None:
        owner.attributes = {}
    if name not in owner.attributes:
        if owner.edges or owner.op is Op.UNDEFINED:
            owner.attributes[name] = m.add(Reference(m, Op.ATTRIBUTE, node, name, owner, given.expr))
        else:
            owner.attributes[name] = Reference(m, Op.GIVEN, node, name, owner)
    return owner.attributes[name]


def store(m: Machine, owner: Value, name: str, given: Argument) -> None:
    """Assign to an attribute."""
    value = containers.hold(m, given, Handover.ATTRIBUTE, name)
    for option in alternatives(owner):
        m.note_change(option if isinstance(option, Instance) else None)
        hooks.attribute_stored.ask(m, option, name, value)
        if isinstance(option, Instance) and option.cls and (setter := classes.setter(m, option.cls, name)):
            calls.call(m, setter, Call.of(given.expr or value.node, option, value))
        elif isinstance(option, Instance):
            old = option.fields.get(name)
            if old is not None and value.edges and (m.context.recording or old.kind is Kind.VARIABLE):
                m.carried += 1
            m.write(option.fields, name, value)
        elif isinstance(option, Class):
            option.members[name] = value
        elif isinstance(option, Package) and option.path.suffix == ".py":
            module = m.project.module(option.path)
            if module is not None:
                m.write(m.scope_of(module).names, name, value)
        elif option.kind is Kind.UNKNOWN:
            if option.attributes is None:
                option.attributes = {}
            m.write(option.attributes, name, value)
            # A method that is patched in runs when unseen code calls it, and sets what it sets.
            if (patch := functions.underlying(value)) is not None:
                nodes = (each for each in ast.walk(patch.definition) if isinstance(each, ast.Attribute))
                for each in {each.attr for each in nodes if isinstance(each.ctx, ast.Store)} - {name}:
                    m.write(option.attributes, each, m.given(value.node))


def bind(m: Machine, member: Value, receiver: Value, cls: Class, node: ast.AST) -> Value:
    """A class's member as it is seen through an instance."""
    binding = (
        member.binding
        if isinstance(member, Native)
        else "instance" if isinstance(member, Function) else "none"
    )
    if binding == "none":
        return member
    first = Argument(cls if binding == "class" else receiver)
    if binding == "property":
        return calls.call(m, member, Call(node, [first]))
    bound = Native(m, node, lambda call: calls.call(m, member, call.after(first)), member)
    bound.receiver = receiver
    return bound


def method(m: Machine, instance: Instance, name: str, node: ast.AST) -> Value | None:
    """A method that the project defines for an instance, bound to it."""
    member = classes.member(m, instance.cls, name) if instance.cls else None
    return bind(m, member, instance, instance.cls, node) if member and instance.cls else None


def special(m: Machine, value: Value, name: str, node: ast.AST) -> Value | None:
    """A method such as `__neg__`, if the value is an instance that has it."""
    return value.fields.get(name) or method(m, value, name, node) if isinstance(value, Instance) else None


def _of_instance(m: Machine, instance: Instance, name: str, node: ast.AST) -> Value | None:
    found = instance.fields.get(name) or method(m, instance, name, node)
    if found is None and name == "__class__":
        return instance.cls
    if found is None and name == "__dict__" and not instance.bare:
        m.note_change(instance)  # as it may be, through the dict
        return Dictionary(m, node, instance.fields)
    if found is None and Component.CONTENTS in instance.parts:
        found = _of_contents(m, instance, name, node)
    elif found is None and instance.library:
        found = hooks.inherited_attribute.ask(m, instance, name, node)
    if found is None and instance.bare and name not in instance.tried:
        instance.tried.add(name)
        m.note_change(instance)
        found = _set_up(m, instance, name, node)
    if found is None and not instance.bare and (fallback := method(m, instance, "__getattr__", node)):
        found = calls.call(m, fallback, Call.of(node, m.constant(node, name)))
        return None if found.kind is Kind.UNKNOWN else found
    return found


def _of_contents(m: Machine, instance: Instance, name: str, node: ast.AST) -> Value | None:
    """What a subclass of `dict` or `list` inherits."""
    held = containers.inside(instance)
    if name == "__init__":
        return Native(m, node, lambda call: classes.fill(m, instance, call))
    if isinstance(held, Dictionary) and not hasattr(dict, name):
        return held.entries.get(name)  # such a class is mostly written to read its keys as attributes
    inherited = isinstance(held, Dictionary) or hasattr(list, name)
    return (
        containers.method(m, held, name, node)
        if inherited and isinstance(held, (Dictionary, Sequence))
        else None
    )


def _set_up(m: Machine, instance: Instance, name: str, node: ast.AST) -> Value | None:
    """An attribute that a method such as `build` sets, which must have run by now."""
    assert instance.cls is not None
    for definition in classes.methods(m, instance.cls):
        if definition.name.lstrip("_").startswith(_SET_UP) and definition.name != "__init__":
            if definition in instance.tried or name not in scopes.assigned_attributes(definition):
                continue
            instance.tried.add(definition)
            with m.beforehand(instance.cls.scope):
                if (builder := method(m, instance, definition.name, node)) is not None:
                    functions.call_bare(m, builder, node)
    return instance.fields.get(name)


def _of_sequence(m: Machine, sequence: Sequence, name: str, node: ast.AST) -> Value:
    values, exact = sequence.items
    if name in sequence.fields:
        return values[sequence.fields.index(name)] if exact else join(m, node, values)
    if sequence.cls and (member := classes.member(m, sequence.cls, name)) is not None:
        return bind(m, member, sequence, sequence.cls, node)
    if (known := hooks.object_attribute.ask(m, sequence, name, node)) is not None:
        return known
    if name in ("rank", "ndims", "dims"):
        return m.given(node)
    whole = values[0].owner if values else None
    if whole is not None and whole.op is Op.CALL and whole.node is sequence.node:
        # A field of a library's named result.
        return values[-1] if name == "indices" else values[0] if name == "values" else join(m, node, values)
    return containers.method(m, sequence, name, node)


def _of_class(m: Machine, cls: Class, name: str, node: ast.AST) -> Value | None:
    member = classes.member(m, cls, name)
    if isinstance(member, Native) and member.binding == "class":
        return bind(m, member, cls, cls, node)
    return member


def _of_super(m: Machine, parent: Super, name: str, node: ast.AST) -> Value | None:
    receiver = parent.receiver
    cls = receiver.cls if isinstance(receiver, Instance) and receiver.cls else parent.cls
    if (member := classes.member(m, cls, name, after=parent.cls)) is not None:
        return bind(m, member, receiver, cls, node)
    if isinstance(receiver, Instance) and Component.CONTENTS in receiver.parts:
        return _of_contents(m, receiver, name, node)
    if isinstance(receiver, Instance) and (found := hooks.inherited_attribute.ask(m, receiver, name, node)):
        return found
    return unknown(m, Argument(receiver), f"super.{name}", node)


def is_probably_array(value: Value, depth: int = 0) -> bool:
    """Whether a value of unknown kind is arithmetic on an array, so an array if it is used as one."""
    if value.kind is not Kind.UNKNOWN:
        return value.kind is Kind.ARRAY
    if value.op is Op.CALL:
        return value.entry is not None and library.is_numeric(value.entry)
    if depth > limits.STEPS_BACK or value.op not in (Op.OPERATOR, Op.INDEX, Op.ELEMENT, Op.JOIN, Op.HOLD):
        return False
    return any(
        is_probably_array(edge.value, depth + 1) for edge in value.edges if edge.role is not Role.INDEX
    )
