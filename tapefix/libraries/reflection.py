"""Code that is found by a string: `getattr`, `globals()`, `import_module`, and such strings' sources."""

from __future__ import annotations

import ast
import json
from contextlib import suppress

from tapefix.graph.nodes import Option
from tapefix.graph.objects import Argument, Call, Dictionary, Instance, Native, Package
from tapefix.graph.values import Op, Value
from tapefix.interpreter import attributes, containers, hooks, names
from tapefix.interpreter.branches import alternatives, join
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine


def _spellings(name: Value | None) -> list[str]:
    """The strings that a value is on some run: a constant, either of several, or an option's default."""
    if name is None or isinstance(name.const, str):
        return [name.const] if name and isinstance(name.const, str) else []
    options = [edge.value for edge in name.edges if name.op is Op.JOIN]
    options += [name.choices] if isinstance(name, Option) and name.choices else []
    leaves = (leaf for option in options for leaf in containers.leaves(option))
    return [spelling for leaf in leaves for spelling in _spellings(leaf)]


def _look_up(m: Machine, owner: Argument, name: Value | None, node: ast.AST) -> Value:
    exact = name is not None and isinstance(name.const, str)
    spellings = _spellings(name) if exact or isinstance(owner.value, (Package, Instance)) else []
    if not m.context.untaken:
        m.graph.lookups.setdefault(node, set()).update(spellings if exact else (*spellings, None))
    return join(m, node, [attributes.read(m, owner, each, node) for each in spellings])


@handles("builtins.getattr")
def _getattr(m: Machine, call: Call) -> Value | None:
    owner = call.get(0)
    return _look_up(m, owner, call.value(1), call.node) if owner else None


@hooks.object_attribute
def _dict(m: Machine, owner: Value, name: str, node: ast.AST) -> Value | None:
    return namespace(m, owner, node) if name == "__dict__" and isinstance(owner, Package) else None


def namespace(m: Machine, module: Package, node: ast.AST) -> Value:
    """A module's `__dict__`."""
    made = Instance(m, None, "", Call(node))
    look_up = Native(m, node, lambda call: _look_up(m, Argument(module), call.value(0), call.node))
    made.fields["__getitem__"] = made.fields["get"] = look_up
    return made


@handles("builtins.globals")
def _globals(m: Machine, call: Call) -> Value:
    return namespace(m, Package(m, call.node, m.frame.module.path), call.node)


@handles("builtins.eval")
def _eval(m: Machine, call: Call) -> Value | None:
    if len(call.arguments) != 1 or not all(map(str.isidentifier, _spellings(call.value(0)) or [""])):
        return None
    return _look_up(m, Argument(Package(m, call.node, m.frame.module.path)), call.value(0), call.node)


@handles("builtins.vars", "dataclasses.asdict")
def _fields(m: Machine, call: Call) -> Value | None:
    value = call.value(0)
    if isinstance(value, Package):
        return namespace(m, value, call.node)
    options = alternatives(value) if value else ()
    known = [each for each in options if isinstance(each, Instance) and not each.bare and not each.library]
    dicts = [Dictionary(m, call.node, dict(each.fields)) for each in known]
    return join(m, call.node, dicts) if known and len(known) == len(options) else None


@handles("importlib.import_module")
def _import_module(m: Machine, call: Call) -> Value | None:
    name = call.const(0, "name")
    absolute = isinstance(name, str) and all(map(str.isidentifier, name.split(".")))
    return names.module_named(m, m.frame.module.path, str(name), 0, call.node) if absolute else None


@handles("json.loads")
def _loads(m: Machine, call: Call) -> Value | None:
    """Settings that are written out in the program."""

    def made(data: object) -> Value:
        if isinstance(data, dict):
            return Dictionary(m, call.node, {key: made(item) for key, item in data.items()})
        return (
            m.sequence(call.node, map(made, data), True)
            if isinstance(data, list)
            else m.constant(call.node, data)
        )

    if isinstance(text := call.const(0), str) and len(call.arguments) == 1:
        with suppress(ValueError):
            return made(json.loads(text))
    return None


@handles("argparse.ArgumentParser")
def _parser(m: Machine, call: Call) -> Value:
    """An option may have any value, but its default and its choices are among them."""
    options: dict[object, Value] = {}

    def add_argument(later: Call) -> Value:
        flags = [value.const for value, _ in later.positional if isinstance(value.const, str)]
        name = later.const(None, "dest") or next(
            (each for each in flags if each.startswith("--")), flags and flags[0]
        )
        if isinstance(name, str):
            choices = later.value(None, "choices") or later.value(None, "default")
            options[name.lstrip("-").replace("-", "_")] = Option(m, later.node, choices)
        return m.given(later.node)

    def parse_args(later: Call) -> Value:
        parsed = m.given(later.node)
        parsed.attributes = dict(options)
        return parsed

    parser = Instance(m, None, "", call)
    parser.fields.update({run.__name__: Native(m, call.node, run) for run in (add_argument, parse_args)})
    return parser
