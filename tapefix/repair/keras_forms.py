"""One template, or one function, with keras.ops in place of TensorFlow."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import libcst as cst
import libcst.matchers as m
from libcst.helpers import get_full_name_for_node

from tapefix.mapping.definitions import helpers_for
from tapefix.mapping.tablefile import parse_yaml
from tapefix.repair.changes import Define

_DTYPES = ("bool", "int32", "int64", "float16", "bfloat16", "float32", "float64")
_MEMBERS_OF_TENSORFLOW = ("as_list", "ndims", "num_elements", "rank", "set_shape")
_HOLE = "_hole_"


class NoKerasForm(Exception):
    """Its text is a clause that says what keras.ops lacks."""


@dataclass(frozen=True)
class Row:
    """A TensorFlow call, by its name after `tf.`, and the keras.ops form for the arguments in `signature`."""

    name: str
    signature: inspect.Signature
    form: str
    examples: tuple[str, ...]


@cache
def _table() -> Any:
    return parse_yaml(Path(__file__).with_name("keras_ops.yaml").read_text(encoding="utf-8"))


@cache
def rows() -> list[Row]:
    """Every row of the table, in order."""
    calls = {
        f"{old}(x, /)": [f"ops.{new}(x)", "x", "positive"] for old, new in _table()["elementwise"].items()
    }
    return [_row(call, form, *examples) for call, (form, *examples) in (calls | _table()["calls"]).items()]


def _row(call: str, form: str, *examples: str) -> Row:
    name, _, parameters = call.removesuffix(")").partition("(")
    written = cst.ensure_type(cst.parse_expression(f"lambda {parameters}: 0"), cst.Lambda).params
    kinds = [
        (written.posonly_params, inspect.Parameter.POSITIONAL_ONLY),
        (written.params, inspect.Parameter.POSITIONAL_OR_KEYWORD),
        (written.kwonly_params, inspect.Parameter.KEYWORD_ONLY),
    ]
    signature = inspect.Signature(
        [
            inspect.Parameter(each.name.value, kind, default=each.default or inspect.Parameter.empty)
            for group, kind in kinds
            for each in group
        ]
    )
    return Row(name.replace("tnp.", "experimental.numpy."), signature, form, examples)


class Translation(cst.CSTTransformer):
    """Translates the templates of one repair, and collects the `functions` that their forms call."""

    def __init__(self) -> None:
        self.functions: list[Define] = []
        self._called: set[cst.CSTNode] = set()

    def of(self, template: str) -> str:
        """The template in keras.ops. Raises `NoKerasForm`."""
        return re.sub(rf"\b{_HOLE}(\w+)", r"{\1}", _parsed(template).visit(self).code)

    def visit_Call(self, node: cst.Call) -> None:
        self._called.add(node.func)

    def leave_SimpleString(self, original_node: Any, updated_node: cst.SimpleString) -> cst.SimpleString:
        if updated_node.quote != '"""':
            return updated_node
        return cst.SimpleString(updated_node.value.replace("TensorFlow", "Keras").replace("tf.", "ops."))

    def visit_Attribute(self, node: cst.Attribute) -> bool:
        is_of_dtype = m.matches(node.value, m.Attribute(attr=m.Name("dtype")))
        if is_of_dtype or (node.attr.value in _MEMBERS_OF_TENSORFLOW and not _in_tensorflow(node)):
            raise NoKerasForm(f"only its shapes and dtypes have `.{node.attr.value}`")
        return not _in_tensorflow(node)

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        name = _in_tensorflow(updated_node)
        if name in _DTYPES:
            return cst.SimpleString(f'"{name}"')
        # A function that is handed on needs a form that takes just the same arguments.
        for row in rows() if name and original_node not in self._called else ():
            function, _, arguments = row.form.partition("(")
            if row.name == name and arguments == f"{', '.join(row.signature.parameters)})":
                return cst.parse_expression(function) if function.startswith("ops.") else updated_node
        return cst.Name("None") if name == "newaxis" else updated_node

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        call = updated_node
        if isinstance(call.func, cst.Attribute) and call.func.attr.value == "numpy" and not call.args:
            return _filled("ops.convert_to_numpy(x)", {"x": call.func.value}, call)
        name = _in_tensorflow(call.func)
        if not name or any(each.star for each in call.args):
            return call
        for row in (row for row in rows() if row.name == name):
            try:
                bound = row.signature.bind(
                    *(each.value for each in call.args if not each.keyword),
                    **{each.keyword.value: each.value for each in call.args if each.keyword},
                )
            except TypeError:
                continue
            bound.apply_defaults()
            if all(_is_honoured(row, name, code) for name, code in bound.arguments.items()):
                self.functions += [Define(each.name, self.of(each.code)) for each in helpers_for(row.form)]
                self.functions += _own_functions(row.form)
                return _once_converted(_filled(row.form, bound.arguments, call))
        return call

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        for node in m.findall(updated_node, m.Attribute()):
            if name := _in_tensorflow(node):
                raise NoKerasForm(f"keras.ops has no faithful form of this `tf.{name}`")
        if _computes_with_shapes(updated_node):
            raise NoKerasForm("`keras.ops.shape` gives no tensor to compute with")
        return updated_node


def _is_honoured(row: Row, parameter: str, argument: cst.BaseExpression) -> bool:
    """Whether a form uses an argument, or is written for just that value of it."""
    default = row.signature.parameters[parameter].default
    is_default = isinstance(default, cst.CSTNode) and default.deep_equals(argument)
    return is_default or re.search(rf"(?<![.\w]){parameter}\b", row.form) is not None


def _own_functions(code: str) -> list[Define]:
    """The table's functions that some code calls, each after those that it calls itself."""
    called = {name: text for name, text in _table()["functions"].items() if f"{name}(" in code}
    return [
        each
        for name, text in called.items()
        for each in (*_own_functions(text.partition("\n")[2]), Define(name, text))
    ]


def _parsed(template: str) -> cst.Module:
    return cst.parse_module(re.sub(r"\{(\w+)\}", rf"{_HOLE}\1", template))


def promoted_holes(template: str, functions: Collection[str]) -> set[str]:
    """The holes of a translated template whose dtype decides that of an op, or of one of some functions."""
    callers = _call_of(*_table()["promoting"]) | m.Call(m.Name(m.MatchIfTrue(functions.__contains__)))
    pending = [each for call in m.findall(_parsed(template), callers) for each in call.children]
    for node in pending:
        if not isinstance(node, cst.Attribute) and not m.matches(node, _call_of("cast", "convert_to_tensor")):
            pending += node.children
    names = {each.value for each in pending if isinstance(each, cst.Name)}
    return {name.removeprefix(_HOLE) for name in names if name.startswith(_HOLE)}


def _in_tensorflow(node: cst.CSTNode) -> str:
    """The dotted name after `tf.`, if the node is one."""
    inner = node
    while isinstance(inner, cst.Attribute):
        inner = inner.value
    is_ours = isinstance(inner, cst.Name) and inner.value == "tf" and inner is not node
    return (get_full_name_for_node(node) or "").removeprefix("tf.") if is_ours else ""


def _filled(form: str, arguments: dict[str, cst.BaseExpression], old: cst.Call) -> cst.Call:
    call = cst.ensure_type(cst.parse_expression(form), cst.Call)
    filled = []
    for each in call.args:
        value = each.value
        if isinstance(value, cst.Name):
            value = arguments.get(value.value, value)
        elif isinstance(value, cst.Call):
            value = _filled(cst.Module([]).code_for_node(value), arguments, value)
        if each.star:
            if not isinstance(value, cst.List) or not m.matches(value, m.List([m.Element()])):
                return old
            value = value.elements[0].value
        if not isinstance(value, cst.Ellipsis):
            filled.append(each.with_changes(value=value, star="", comma=cst.MaybeSentinel.DEFAULT))
    return call.with_changes(args=filled, lpar=old.lpar, rpar=old.rpar)


def _call_of(*names: str) -> m.Call:
    return m.Call(m.Attribute(m.Name("ops"), m.OneOf(*map(m.Name, names))))


def _once_converted(call: cst.Call) -> cst.Call:
    """`ops.convert_to_tensor` casts a tensor too, so a cast to the same dtype around it is idle."""
    inner = call.args[0].value if m.matches(call, _call_of("cast")) else None
    if not isinstance(inner, cst.Call) or not m.matches(inner, _call_of("convert_to_tensor")):
        return call
    is_idle = len(inner.args) == 2 and inner.args[1].value.deep_equals(call.args[1].value)
    return inner.with_changes(lpar=call.lpar, rpar=call.rpar) if is_idle else call


def _computes_with_shapes(tree: cst.Module) -> bool:
    """Whether a shape, which in keras.ops is a tuple, is used as only a tensor can be."""
    shape = _call_of("shape")
    shapes = shape | m.Subscript(shape, [m.SubscriptElement(m.Slice())])
    takes_shape = _call_of("reshape", "broadcast_to", "zeros", "ones")
    as_tuple = (
        m.Subscript(shapes, [m.SubscriptElement(m.Index())])
        | m.StarredElement(shapes)
        | m.Call(takes_shape.func, [m.ZeroOrMore(), m.Arg(shapes), m.ZeroOrMore()])
        | m.Assign([m.AssignTarget(m.Tuple())], shapes)
        | m.Expr(shapes)
    )
    return len(m.findall(tree, shape)) > len(m.findall(tree, as_tuple))
