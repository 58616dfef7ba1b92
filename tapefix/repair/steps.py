"""What one step needs when its operands become tensors, by the kind of step."""

from __future__ import annotations

import ast

from tapefix.flow.values import Op, Value
from tapefix.mapping import Table
from tapefix.repair import arithmetic, buffers, bystanders, library_calls, subscripts
from tapefix.repair.changes import Replace
from tapefix.repair.retyped import Input, NoRepair, Retyped, Rewrite, either, tensor
from tapefix.repair.scene import Scene


def rewrite(scene: Scene, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """The changes for one step, and the type that it then gives. Raises `NoRepair`."""
    op = value.op
    # Under `tf.function` nothing can be given its old type back, so everything is converted.
    converted = scene.on_path(value) or value.context.traced
    if op in (Op.JOIN, Op.REPEAT):
        options = (
            inputs[:1] if op is Op.REPEAT else [each for each in inputs if each.edge.parameter != "condition"]
        )
        changed = any(each.changed for each in options)
        return Rewrite(
            result=either([Retyped(each.now, each.strays) for each in options]) if changed else None
        )
    if op is Op.PACK:
        return Rewrite(result=Retyped(value.operand()))
    if op is Op.HOLD:
        return bystanders.hold(scene, value, inputs[0])
    if op is Op.ELEMENT:
        return _element(value, inputs[0])
    if op is Op.OPERATOR:
        return arithmetic.operator(scene, table, value, inputs)
    if op is Op.INDEX:
        return subscripts.read(scene, table, value, *inputs[:2])
    if op is Op.STORE:
        return (
            buffers.store(scene, value, *inputs[:3])
            if converted
            else bystanders.mutation(scene, value, inputs)
        )
    if op is Op.WRAP:
        return library_calls.conversion(scene, value, inputs)
    if op is Op.ENTER:
        given = inputs[0]
        follows = len(inputs) == 1 and value.dtype == given.was.dtype != given.now.dtype
        return Rewrite(result=tensor(value, given.now.dtype) if follows else None)
    if op in (Op.MODEL, Op.GRADIENT, Op.ASSIGN):
        return arithmetic.absorbed(value, inputs)
    if op is Op.CALL and value.entry is not None and not value.entry.host:
        return arithmetic.tensorflow_call(value, inputs)
    if op is Op.DETACH:
        return _detach(value, inputs[0]) if converted else Rewrite()
    if op is Op.USE:
        return bystanders.use(value, inputs)
    if not converted:
        return bystanders.call(scene, value, inputs)
    if op is Op.CALL:
        return buffers.allocation(scene, value, inputs) or library_calls.host_call(scene, value, inputs)
    if op is Op.BUILTIN:
        return library_calls.builtin(table, value, inputs)
    if op is Op.PREDICT:
        return library_calls.predict(scene, value, inputs[0])
    if op is Op.OPAQUE:
        return library_calls.unresolved(scene, value, inputs)
    if any(each.promoted for each in inputs):
        raise NoRepair("a tensor has no such attribute")
    return Rewrite()


def _element(value: Value, whole: Input) -> Rewrite:
    if not whole.changed:
        return Rewrite()
    items = whole.now.items
    dtypes = {item.dtype for item in items} or {whole.now.dtype}
    return Rewrite(result=tensor(value, dtypes.pop() if len(dtypes) == 1 else None, whole.strays))


def _detach(value: Value, given: Input) -> Rewrite:
    node = value.node
    if not (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == value.name
    ):
        raise NoRepair("it is not called by name here")
    holes = {"x": node.func.value}
    if value.name == "get_weights":
        return Rewrite([Replace(node, "{x}.weights", holes)], Retyped(given.now._replace(kind="variable")))
    parent = value.frame.module.parents[node]
    # An array was a snapshot, which a later update of the variable must not change.
    if given.now.kind == "variable" and not isinstance(
        parent, (ast.BinOp, ast.UnaryOp, ast.Call, ast.Subscript, ast.Attribute)
    ):
        return Rewrite([Replace(node, "tf.convert_to_tensor({x})", holes)], tensor(value, given.now.dtype))
    kind = given.now.kind if given.is_tensor else "tensor"
    return Rewrite([Replace(node, "{x}", holes)], Retyped(given.now._replace(kind=kind)))
