"""The project's classes: their bases, their members, and making instances."""

from __future__ import annotations

import ast

from tapefix.graph.frames import Scope
from tapefix.graph.nodes import ContainerType, Handover
from tapefix.graph.objects import (
    Call,
    Class,
    Component,
    Deferred,
    Dictionary,
    Function,
    Instance,
    Library,
    RecordType,
    Sequence,
    dotted,
)
from tapefix.graph.values import Kind, Value
from tapefix.interpreter import attributes, calls, containers, expressions, functions, hooks, names
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import UNKNOWN
from tapefix.project import scopes

_IGNORED_BASES = ("builtins.object", "abc.", "typing.Generic", "typing.Protocol")
_DICTS = ("builtins.dict", "collections.OrderedDict", "collections.UserDict")
_LISTS = ("builtins.list", "collections.UserList")


def lineage(m: Machine, cls: Class) -> list[Value]:
    """A class and its bases, in the order in which members are looked for."""
    if cls.order is None:
        cls.order = [cls]
        with m.beforehand(cls.scope):
            codes = (base.value if isinstance(base, ast.Subscript) else base for base in cls.definition.bases)
            bases = [expressions.evaluate(m, code) for code in codes]
        order: list[Value] = []
        for base in bases:
            if isinstance(base, Class):
                order += lineage(m, base)
            elif not (isinstance(base, Library) and base.name.startswith(_IGNORED_BASES)):
                order.append(base)
        # A base that two others share comes after both.
        cls.order = [cls, *reversed(dict.fromkeys(base for base in reversed(order) if base is not cls))]
    return cls.order


def adopts_others(m: Machine, cls: Class) -> bool:
    """Whether objects of other classes may count as a class's instances, as for a protocol or a registry."""
    classes = [base for base in lineage(m, cls) if isinstance(base, Class)]
    bases = (
        each.scope.module.imported(code.value if isinstance(code, ast.Subscript) else code)
        for each in classes
        for code in each.definition.bases
    )
    return any(each.definition.keywords for each in classes) or any(
        name.rpartition(".")[2] in ("Protocol", "ABC") for name in bases
    )


def own_member(m: Machine, cls: Class, name: str) -> Value | None:
    """What a class's own body binds to a name."""
    if name not in cls.members:
        cls.members[name] = None
        statement = cls.scope.module.members(cls.definition).get(name)
        if statement is not None:
            with m.beforehand(cls.scope):
                cls.members[name] = _evaluate_member(m, cls, statement)
    return cls.members[name]


def _evaluate_member(m: Machine, cls: Class, statement: ast.stmt) -> Value:
    if isinstance(statement, ast.ClassDef):
        return Class(m, statement, cls.scope)
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return functions.decorate(m, Function(m, statement, cls.scope, cls), statement.decorator_list)
    code = getattr(statement, "value", None)
    if isinstance(code, ast.Name) and (alias := own_member(m, cls, code.id)) is not None:
        return alias
    return expressions.evaluate(m, code) if code else m.given(statement)


def member(m: Machine, cls: Class, name: str, after: Class | None = None) -> Value | None:
    """A member of a class or its bases in the project; with `after`, as `super()` there finds it."""
    if after is None and (own := own_member(m, cls, name)) is not None:
        return own
    order = lineage(m, cls)
    start = next((i + 1 for i, base in enumerate(order) if after and base.node is after.node), 1)
    for base in order[start:]:
        if isinstance(base, Class) and (found := own_member(m, base, name)) is not None:
            return found
    return None


def setter(m: Machine, cls: Class, name: str) -> Function | None:
    """The function that an assignment to a property runs."""
    for base in lineage(m, cls):
        if isinstance(base, Class) and (found := base.scope.module.setters(base.definition).get(name)):
            return Function(m, found, base.scope, base)
    return None


def _declared_fields(m: Machine, cls: Class) -> dict[str, tuple[Class, ast.expr | None]]:
    return {
        statement.target.id: (base, statement.value)
        for base in reversed(lineage(m, cls))
        if isinstance(base, Class)
        for statement in base.definition.body
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
    }


def _field_values(m: Machine, cls: Class, call: Call) -> dict[str, Value]:
    values = {}
    for position, (name, (base, default)) in enumerate(_declared_fields(m, cls).items()):
        if (given := call.get(position, name)) is not None:
            values[name] = containers.hold(m, given, Handover.ITEM)
        elif default is not None and call.spread is None:
            with m.beforehand(base.scope):
                values[name] = expressions.evaluate(m, default)
        else:
            values[name] = call.spread if call.spread and call.spread.edges else m.given(call.node)
    return values


def named_tuple(m: Machine, fields: tuple[str, ...], call: Call) -> Sequence:
    """An instance of what `collections.namedtuple` made."""
    givens = [call.get(position, name) for position, name in enumerate(fields)]
    values = [
        containers.hold(m, given, Handover.ITEM) if given else call.spread or m.given(call.node)
        for given in givens
    ]
    result = m.sequence(call.node, values, True, ContainerType.TUPLE)
    result.fields = fields
    return result


def construct(m: Machine, cls: Class, call: Call) -> Value:
    """A new instance of one of the project's classes."""
    outside = [base for base in lineage(m, cls) if not isinstance(base, Class)]
    for base in outside:
        if dotted(base) == "typing.NamedTuple":
            values = _field_values(m, cls, call)
            record = m.sequence(call.node, values.values(), True, ContainerType.TUPLE)
            record.fields, record.cls = tuple(values), cls
            return record
        made = base.run(call) if isinstance(base, RecordType) else None
        if isinstance(made, Sequence) and member(m, cls, "__new__") is None:
            made.cls = cls
            return made
    instance = _allocate(m, cls, call)
    _initialise(m, instance, call)
    return instance


def library_of(m: Machine, cls: Class) -> str:
    """The library's class that one of the project's derives from, if there is one."""
    outside = [base for base in lineage(m, cls) if not isinstance(base, Class)]
    known = next((base.name for base in outside if isinstance(base, Library)), "")
    return known or hooks.library_base.ask(m, cls, outside) or ""


def _allocate(m: Machine, cls: Class, call: Call) -> Instance:
    library = library_of(m, cls)
    instance = m.instance(cls, library, call)
    if library in _DICTS:
        instance.parts[Component.CONTENTS] = Dictionary(m, call.node, {})
    elif library in _LISTS:
        instance.parts[Component.CONTENTS] = m.sequence(call.node, (), False)
    return instance


def fill(m: Machine, instance: Instance, call: Call) -> Value:
    """What `dict.__init__` or `list.__init__` does for a subclass."""
    held = containers.inside(instance)
    if isinstance(held, (Dictionary, Sequence)):
        name = "update" if isinstance(held, Dictionary) else "extend"
        calls.call(m, containers.method(m, held, name, call.node), call)
    return m.constant(call.node, None)


def _initialise(m: Machine, instance: Instance, call: Call) -> None:
    assert instance.cls is not None
    if (initialiser := attributes.method(m, instance, "__init__", call.node)) is not None:
        calls.call(m, initialiser, call)
    elif Component.CONTENTS in instance.parts:
        fill(m, instance, call)
    elif (inherited := hooks.inherited_attribute.ask(m, instance, "__init__", call.node)) is not None:
        calls.call(m, inherited, call)
    else:
        for given in call.arguments if instance.library else ():
            containers.hold(m, given, Handover.STORED)  # as an exception keeps its arguments
        for name, value in _field_values(m, instance.cls, call).items():
            m.change(instance, instance.fields, name, value)
        if (finisher := attributes.method(m, instance, "__post_init__", call.node)) is not None:
            calls.call(m, finisher, Call(call.node))


def methods(m: Machine, cls: Class) -> list[ast.FunctionDef]:
    """The definitions of all the methods of a class and its bases in the project."""
    bodies = (base.definition.body for base in lineage(m, cls) if isinstance(base, Class))
    return [statement for body in bodies for statement in body if isinstance(statement, ast.FunctionDef)]


def bare_instance(m: Machine, cls: Class) -> Instance:
    """An instance as it may be at any time in its life, for when nothing was seen to make one."""
    if cls.definition in m.bare_instances:
        return m.bare_instances[cls.definition]
    with m.beforehand(cls.scope):
        call = Call(cls.definition, spread=m.given(cls.definition))
        instance = m.bare_instances[cls.definition] = _allocate(m, cls, call)
        _initialise(m, instance, call)
        instance.bare = True
        later = [method for method in methods(m, cls) if method.name != "__init__"]
        rebound = {name for method in later for name in scopes.assigned_attributes(method)}
        for name, value in list(instance.fields.items()):
            containers.loosen(m, value)
            if name in rebound and (value.const is not UNKNOWN or value.kind is Kind.TENSOR):
                del instance.fields[name]
            elif isinstance(value, Dictionary) and not value.entries and value.factory is None:
                instance.fields[name] = m.given(value.node)
    return instance


def annotate(m: Machine, value: Value, annotation: ast.expr, scope: Scope) -> None:
    """Note the class that an annotation gives an unknown value, to be looked up if a method is called."""

    def resolve() -> Value:
        code = annotation
        if isinstance(code, ast.Subscript):
            code = code.slice.elts[0] if isinstance(code.slice, ast.Tuple) and code.slice.elts else code.slice
        elif isinstance(code, ast.BinOp):
            code = code.left
        if isinstance(code, ast.Constant) and isinstance(code.value, str) and code.value.isidentifier():
            return names.global_name(m, scope.top, code.value, code) or m.given(code)
        with m.beforehand(scope):
            return expressions.evaluate(m, code)

    value.attributes = {**(value.attributes or {}), "__class__": Deferred(m, annotation, resolve)}
