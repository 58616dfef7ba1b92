"""The steps that only take a value out of TensorFlow, or bring it back."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.graph.nodes import Converter, Handover, converter_of, handover_of
from tapefix.graph.values import Kind, Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.repair import bystanders, tracing
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.graph_index import definition_of
from tapefix.repair.retyped import (
    FLOATS,
    Input,
    NoRepair,
    Retyped,
    Rewrite,
    is_keras_weight,
    old_dtype,
    tensor,
)
from tapefix.repair.seeding import float_argument
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.steps import operation

_STACKING = (".map_fn", ".scan", ".foldl", ".foldr")
_CARRIERS = (Op.HOLD, Op.JOIN, Op.PACK)


def detach(subgraph: Subgraph, value: Value, given: Input) -> Rewrite:
    """`.numpy()` or `get_weights()`."""
    node = value.node
    if not (subgraph.converts(value) or subgraph.is_alternative(value)):
        return Rewrite([] if given.promoted or subgraph.is_only_shown(value) else old_dtype(given))
    match node:
        case ast.Call(ast.Attribute(owner, name)) if name == operation(value):
            holes = {"x": owner}
        case _:
            raise NoRepair("it is not called by name here")
    weights = converter_of(value) is Converter.GET_WEIGHTS
    if (weights or given.now.kind == "variable") and _needs_snapshot(subgraph, value):
        template = (
            "[tf.convert_to_tensor(w) for w in {x}.weights]" if weights else "tf.convert_to_tensor({x})"
        )
        return Rewrite([Replace(node, template, holes)], tensor(value, given.now.dtype))
    kind = "variable" if weights else given.now.kind if given.is_tensor else "tensor"
    now = given.now._replace(kind="variable" if kind == "variable" else "tensor")
    return Rewrite([Replace(node, "{x}.weights" if weights else "{x}", holes)], Retyped(now))


def _needs_snapshot(subgraph: Subgraph, copy: Value) -> bool:
    """Whether a variable could not stand in for its array.

    It may be updated and has no `len` or `ndim`, and one of Keras's cannot be iterated over.
    """
    for evaluation in subgraph.index.at[copy.node, copy.op, ""]:
        aliases = subgraph.index.descendants(evaluation, lambda user: user.op in _CARRIERS)
        for user in aliases[1:]:
            if user not in subgraph.feeding or isinstance(user.node, ast.AugAssign) or user.op is Op.STORE:
                return True
            if user.op is Op.ELEMENT and is_keras_weight(evaluation):
                return True
        last = max(each.id for each in aliases)
        if any(evaluation.id < each.id < last for each in subgraph.index.assignments):
            return True
        codes = {definition_of(user.frame) for user in aliases}
        names = {edge.expr.id for user in aliases for edge in user.edges if isinstance(edge.expr, ast.Name)}
        if any(_measures(node, names) for code in codes for node in ast.walk(code)):
            return True
        # A module's globals and an object's attributes outlive the step.
        named = isinstance(evaluation.frame.module.parents[copy.node], (ast.Assign, ast.AnnAssign))
        kept = any(handover_of(user) is Handover.ATTRIBUTE for user in aliases)
        if kept or (named and evaluation.frame.function is None and converter_of(copy) is Converter.NUMPY):
            return True
    return False


def _measures(code: ast.AST, names: set[str]) -> bool:
    match code:
        case ast.Call(ast.Name("len"), [ast.Name(name)]) | ast.Attribute(ast.Name(name), "ndim"):
            return name in names
    return False


def enter(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """An argument that a framework converts, or `float(x)` under `tf.function`, which means float32."""
    given, argument = inputs[0], float_argument(value.node)
    if argument is not None and subgraph.carries(value) and isinstance(value.node, ast.Call):
        return Rewrite([Replace(value.node, "{x}", {"x": argument})], tensor(value, given.now.dtype))
    called = value.frame.module.imported(value.node.func) if isinstance(value.node, ast.Call) else ""
    if called.endswith(_STACKING) and given.is_widened:
        raise NoRepair("its function would give float64, where it takes only the dtype of its input")
    if Tag.PENALTY in value.tags and (narrowed := bystanders.as_float32(value, given)):
        return Rewrite(narrowed.changes)
    if value.dtype == given.was.dtype and tracing.has_signature(value):
        return Rewrite(old_dtype(given))
    follows = len(inputs) == 1 and value.dtype == given.was.dtype != given.now.dtype
    return Rewrite(result=tensor(value, given.now.dtype) if follows else None)


def wrap(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """`convert_to_tensor`, `constant` or `Variable` of what is now a tensor."""
    node, given = value.node, inputs[0]
    if not isinstance(node, ast.Call) or given.expr is None:
        raise NoRepair("its argument is not written out here")
    if value.kind is Kind.VARIABLE and not subgraph.on_path(value):
        return Rewrite([] if subgraph.is_traced(value) else bystanders.give_back(given))
    if value.kind is Kind.VARIABLE and (value.changed is not None or value in subgraph.sources):
        raise NoRepair("the variable is assigned to or trained, which a tensor cannot be")
    listed, keeps = given.now.kind == "sequence", converter_of(value) is Converter.CONVERT_TO_TENSOR
    if not (given.is_tensor or listed) or (listed and keeps and not given.changed):
        return Rewrite()
    holes = {"x": given.expr}
    template, dtype = _converted(value, inputs, holes)
    if (shape := _shape_argument(value, node)) is not None:
        if given.now.rank is None:
            raise NoRepair("whether `shape=` fills or reshapes depends on a rank that is not known here")
        holes["shape"] = shape
        template = f"tf.{'reshape' if given.now.rank else 'broadcast_to'}({template}, {{shape}})"
    result = None if value.kind is Kind.TENSOR and dtype == value.dtype else tensor(value, dtype)
    if keeps and template == "tf.convert_to_tensor({x})" and value.argument("dtype") is None:
        return Rewrite([], result)
    return Rewrite([Replace(node, template, holes)], result)


def _converted(value: Value, inputs: list[Input], holes: dict[str, ast.expr]) -> tuple[str, str | None]:
    """The template for a conversion's operand as a tensor of the dtype that it gave, and that dtype."""
    given = inputs[0]
    plain = operand = "{x}"
    if given.now.kind == "sequence":
        plain = operand = (
            "tf.convert_to_tensor({x})"
            if converter_of(value) is Converter.CONVERT_TO_TENSOR
            else "tf.stack({x})"
        )
        if any(item.kind == "variable" for item in given.now.items):
            plain = operand = "tf.stack([tf.convert_to_tensor(part) for part in {x}])"
    elif given.other_types or given.now.kind == "variable":
        plain = "tf.convert_to_tensor({x})"
    dtype = given.now.dtype
    wanted = next((each for each in inputs if each.edge.parameter == "dtype"), None)
    if wanted is not None and wanted.now.const is not None and wanted.expr is not None:
        if wanted.now.const is not UNKNOWN and wanted.now.const == dtype and not given.other_types:
            return plain, dtype
        holes["dtype"] = wanted.expr
        return f"tf.cast({operand}, {{dtype}})", value.dtype
    # A Python float became float32, whatever the dtype of the tensor that it came from.
    narrowed = value.dtype == "float32" and dtype not in ("float32", None)
    if narrowed or (given.other_types and dtype in FLOATS):
        dtype = "float32" if narrowed else dtype
        return f"tf.cast({operand}, tf.{dtype})", dtype
    return plain, dtype


def _shape_argument(value: Value, call: ast.Call) -> ast.expr | None:
    if converter_of(value) is not Converter.CONSTANT:
        return None
    return next((each.value for each in call.keywords if each.arg == "shape"), (*call.args[2:], None)[0])


def held_constant(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The uses of a repaired value that were meant to take it as a constant, as a policy's advantage is."""
    for link in {link.edge.expr: link for link in subgraph.held if link.operand in after}.values():
        if link.edge.expr is None:
            raise NoRepair("it must stay constant there, and is not written out", link.user)
        yield link.user, Rewrite([Wrap(link.edge.expr, "tf.stop_gradient({it})")])


def without_idle_loop(value: Value, changes: list[Change]) -> list[Change]:
    """A step's changes, or one for all of `[convert(x) for x in xs]` if nothing is left of `convert`."""
    loop = value.frame.module.parents.get(value.node)
    match changes, loop:
        case [Replace(_, "{x}" | "{a}", holes)], ast.ListComp(
            _, [ast.comprehension(ast.Name(name), items, [])]
        ):
            item = value.subject.value
            if isinstance(loop, ast.ListComp) and any(ast.unparse(code) == name for code in holes.values()):
                rows = item.op is Op.ELEMENT and item.whole.value.kind in (Kind.ARRAY, Kind.TENSOR)
                template = "tf.unstack({xs})" if rows and not value.context.traced else "list({xs})"
                return [Replace(loop, template, {"xs": items})]
    return changes
