"""Calls whose callee is not known: they pass the gradient on, and are not blamed."""

from __future__ import annotations

import ast
from contextlib import nullcontext

from tapefix.graph.nodes import name_of
from tapefix.graph.objects import Call, Class, Instance, Library, Object, Recorder, dotted
from tapefix.graph.values import Edge, Kind, Op, Role, Value
from tapefix.interpreter import attributes, calls, classes, containers, functions, hooks, names
from tapefix.interpreter.machine import Machine
from tapefix.mapping.operands import Effect

UNSEEN_OBJECTS = (Op.GIVEN, Op.UNDEFINED, Op.INDEX, Op.ELEMENT, Op.ATTRIBUTE, Op.OPAQUE)


def operands(m: Machine, given: Call) -> list[Edge]:
    """All that a call may compute from, if nothing is known of it."""
    edges = [
        Edge(containers.pack(m, value), Effect.LIVE, Role.OPERAND, expr) for value, expr in given.arguments
    ]
    for value, _ in given.arguments:
        if isinstance(value, Instance) and m.context.recording:
            edges += [
                Edge(weights, role=Role.WEIGHTS) for weights in hooks.variables_held.ask(m, value) or ()
            ]
    return edges


def call(m: Machine, callee: Value, given: Call) -> Value:
    """The result of a call that cannot be followed. It may use the weights of what is called."""
    edges = operands(m, given)
    for value, _ in given.arguments:
        if isinstance(value, Recorder):
            value.tape.escaped = True
    edges += map(Edge, run_callbacks(m, given, None))
    if callee.edges:
        edges.append(Edge(callee, role=Role.CALLEE))
        callee.origin.is_called = True
    if not isinstance(callee, Library):
        edges += [
            Edge(weights, role=Role.WEIGHTS) for weights in hooks.variables_behind.ask(m, callee, given) or ()
        ]
    tags, dtype, flat = hooks.unresolved_result.ask(m, callee, given) or hooks.UnseenResult()
    if flat:
        edges = [edge._replace(effect=Effect.FLAT) for edge in edges]
    value = m.make(Kind.UNKNOWN, Op.OPAQUE, given.node, edges, None, dtype, tags, callee=callee)
    if dotted(callee).rpartition(".")[2][:1].isupper():
        # A record of results keeps each under its keyword, as an attribute or as an item.
        results = {name: each for name, (each, _) in given.keywords.items() if each.edges}
        value.attributes = {key: each for name, each in results.items() for key in (name, (name,))} or None
    return value


def run_callbacks(m: Machine, given: Call, kind: Kind | None) -> list[Value]:
    """Interpret the functions that are handed to code which is not followed, and give their results."""
    results = []
    for value, _ in given.arguments:
        function = functions.underlying(value) if isinstance(value, Object) else None
        if function and (
            m.context.recording or hooks.leads_to_tape.ask(function.scope.module, function.definition)
        ):
            node = given.node
            data = [Edge(containers.pack(m, other)) for other, _ in given.arguments if other is not value]
            spread = m.make(kind or Kind.UNKNOWN, Op.OPAQUE, node, data if m.context.recording else ())
            with nullcontext() if kind is None else m.eagerly():
                results.append(containers.pack(m, calls.call(m, value, Call(node, spread=spread))))
    return results


def call_guessing(m: Machine, callee: Value, given: Call) -> Value:
    """Call a method of an unknown object, in the class that an annotation or its name points to."""
    receiver = callee.owner if callee.op is not Op.INDEX and callee.op is not Op.ELEMENT else None
    if (known := hooks.unknown_call.ask(m, callee, given)) is not None:
        return known
    if m.context.recording and not m.context.untaken and callee.kind is Kind.UNKNOWN:
        if (cls := _annotated(m, callee)) is not None:
            return calls.call(m, _adopt(m, callee, cls), given)
        if receiver is not None and receiver.kind is Kind.UNKNOWN:
            annotated = _annotated(m, receiver)
            cls = annotated or _only_class_with(m, receiver, name_of(callee))
            found = (
                attributes.method(m, _adopt(m, receiver, cls), name_of(callee), given.node) if cls else None
            )
            if cls and found:
                m.guess = "" if annotated else f"that `{name_of(callee)}` is the method of `{cls.name}`"
                try:
                    return calls.call(m, found, given)
                finally:
                    m.guess = ""
    return call(m, callee, given)


def _annotated(m: Machine, value: Value) -> Class | None:
    holder = value.owner if value.op in (Op.ELEMENT, Op.INDEX) and value.owner else value
    noted = holder.attributes.get("__class__") if holder.attributes else None
    cls = names.force(m, noted) if noted else None
    return cls if isinstance(cls, Class) else None


def _adopt(m: Machine, value: Value, cls: Class) -> Instance:
    """An instance to stand for an unknown object, which keeps it under `Instance` and so has its weights."""
    instance = classes.bare_instance(m, cls)
    if value.attributes is None:
        value.attributes = {}
    value.attributes[Instance] = instance
    return instance


def _only_class_with(m: Machine, receiver: Value, name: str) -> Class | None:
    if receiver.op not in UNSEEN_OBJECTS:
        return None
    if receiver.op is Op.OPAQUE and receiver.context.recording:
        return None
    path = m.frame.module.path
    paths = m.project.defining(name, path)
    candidates = [
        (module, statement)
        for module in filter(None, map(m.project.module, paths))
        for statement in module.tree.body
        if isinstance(statement, ast.ClassDef)
        if any(isinstance(inner, ast.FunctionDef) and inner.name == name for inner in statement.body)
    ]
    # A method does not hand its own work to another object of its own class.
    own = m.frame.function.cls.definition if m.frame.function and m.frame.function.cls else None
    candidates = [(module, statement) for module, statement in candidates if statement is not own]
    found = [
        names.global_name(m, m.scope_of(module), statement.name, statement)
        for module, statement in candidates
    ]
    fitting = [cls for cls in found if isinstance(cls, Class)]
    if len(fitting) > 1:
        used = [key for key in receiver.attributes or () if isinstance(key, str) and not key.startswith("__")]
        fitting = [cls for cls in fitting if all(_has(m, cls, key) for key in used)]
        # Beside its siblings for other frameworks, a tape of TensorFlow's is not meant for PyTorch's class.
        if any(cls.scope.module.is_for_pytorch for cls in fitting):
            return None
        # Another experiment's copy of the class is in no program with this file.
        users = m.project.imports.users
        if any(cls.scope.module.path == path for cls in fitting):
            fitting = [cls for cls in fitting if users(path).keys() & users(cls.scope.module.path).keys()]
    return fitting[0] if len(fitting) == 1 else None


def _has(m: Machine, cls: Class, name: str) -> bool:
    return classes.member(m, cls, name) is not None or name in classes.bare_instance(m, cls).fields
