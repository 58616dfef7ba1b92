"""Operators and TensorFlow's own calls, whose operands must now agree on a dtype."""

from __future__ import annotations

import ast

from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping import Declined, Table, translate
from tapefix.mapping.operands import Effect
from tapefix.repair import bystanders, library_calls
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.retyped import FLOATS, HOST_KINDS, Input, NoRepair, Retyped, Rewrite, cast, tensor
from tapefix.repair.scene import Scene

_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "mod": "%"}
_ARITHMETIC = frozenset({"add", "subtract", "multiply", "divide"})


def operator(scene: Scene, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """An operator with an operand that has become a tensor, or that NumPy used to carry out."""
    inputs = [each for each in inputs if each.edge.parameter]
    node = value.node
    in_place = isinstance(node, ast.AugAssign)
    stays = scene.on_path(value) or value.context.traced or value.context.ghost or value in scene.feeding
    was_tensorflows = value.kind is Kind.TENSOR
    if not (stays or was_tensorflows or value.name == "compare" or (in_place and inputs[0].changed)):
        changes = [change for each in inputs for change in bystanders.give_back(each)]
        if changes or not any(each.changed for each in inputs):
            return Rewrite(changes)
    if not scene.on_path(value) and not value.context.traced and _all_masks(inputs) and value.name != "logic":
        return Rewrite([change for each in inputs for change in bystanders.give_back(each)])
    if in_place:
        _refuse_shared_update(scene, value, inputs[0])
    if (
        value.name == "matmul"
        and not was_tensorflows
        or value.name == "matmul"
        and any(each.promoted for each in inputs)
    ):
        planar = all((each.now.rank or 0) >= 2 and each.now.kind != "sequence" for each in inputs)
        if not planar:
            return _matmul(scene, table, value, inputs)
    changes, inputs = _as_tensors(table, inputs)
    if not any(each.is_tensor for each in inputs):
        return Rewrite(changes)
    casts, dtype = _agree(value, inputs)
    changes += casts
    if in_place and any(isinstance(change, Wrap) and change.node is inputs[0].expr for change in changes):
        changes = _spelled_out(value, changes)
    firm = changes or any(each.is_tensor and not each.strays for each in inputs)
    strays = () if firm else tuple(stray for each in inputs for stray in each.strays)
    dtype = "bool" if value.name in ("compare", "logic") and value.dtype in ("bool", None) else dtype
    unchanged = was_tensorflows and dtype in (value.dtype, None)
    return Rewrite(changes, None if unchanged else tensor(value, dtype, strays))


def _all_masks(inputs: list[Input]) -> bool:
    tensors = [each for each in inputs if each.is_tensor]
    return all(each.changed and each.now.dtype in ("bool", "int") for each in tensors)


def _refuse_shared_update(scene: Scene, value: Value, left: Input) -> None:
    """`a += x` changed an array for everyone who held it, but only binds a name to a new tensor."""
    old = left.edge.value
    if old.kind is not Kind.ARRAY or old.rank == 0:
        return
    aliases = [old]
    while aliases[-1].op is Op.HOLD:
        aliases.append(aliases[-1].edges[0].value)
    aliases += [user for alias in aliases for user in scene.stage.users.get(alias, ()) if user.op is Op.HOLD]
    users = (user for alias in aliases for user in scene.stage.users.get(alias, ()))
    if any(
        user.id > value.id
        and user.op is not Op.JOIN
        and not user.context.ghost
        and user.node is not value.node
        for user in users
    ):
        raise NoRepair("it changes in place an array that is also used under another name")


def _matmul(scene: Scene, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    entry = table.lookup("numpy.matmul")
    if entry is None or not isinstance(value.node, ast.BinOp):
        raise NoRepair("`@` with a vector has no TensorFlow form here")
    return library_calls.translated(entry, value, dict(zip(("x1", "x2"), inputs, strict=True)))


def _as_tensors(table: Table, inputs: list[Input]) -> tuple[list[Change], list[Input]]:
    """Stack lists of tensors, and convert a variable that an array on its left would take over."""
    changes: list[Change] = []
    result = []
    for position, given in enumerate(inputs):
        template = ""
        if given.now.kind == "sequence" and _holds_tensor(given):
            entry = table.lookup("numpy.array")
            form = translate(entry, {"a": given.now}) if entry else Declined("a list cannot be stacked")
            if isinstance(form, Declined):
                raise NoRepair(form.reason)
            template, now = form.template.replace("{a}", "{it}"), form.result
        elif given.now.kind == "variable" and position and inputs[0].now.kind == "array":
            template, now = "tf.convert_to_tensor({it})", given.now._replace(kind="tensor")
        if template and given.expr is not None:
            changes.append(Wrap(given.expr, template))
            given = Input(
                given.edge, given.was, now._replace(carries=given.now.carries, repeatable=False), True
            )
        result.append(given)
    return changes, result


def _holds_tensor(given: Input) -> bool:
    pending = list(given.now.items)
    while pending:
        item = pending.pop()
        if item.kind in ("tensor", "variable"):
            return True
        pending += item.items
    return False


def _anchor(inputs: list[Input]) -> Input:
    """The operand whose dtype the others take."""

    def standing(given: Input) -> tuple[bool, bool, bool, int]:
        now = given.now
        known = now.dtype in FLOATS
        floating = given.is_tensor and (known or (now.dtype is None and (now.carries or given.changed)))
        # A tensor that was one before decided the dtype then, and what follows relies on it.
        return (
            floating,
            known and not given.changed,
            now.carries,
            FLOATS.index(str(now.dtype)) if known else -1,
        )

    return max(inputs, key=lambda given: (*standing(given), given.is_tensor))


def _agree(value: Value, inputs: list[Input]) -> tuple[list[Change], str | None]:
    anchor = _anchor(inputs)
    if anchor.now.dtype in ("int", "bool"):
        whole = all(each.now.dtype == "int" for each in inputs) and value.name != "divide"
        if whole or value.name in ("compare", "logic", "floor_divide"):
            return [], anchor.now.dtype
        exprs = [each.expr for each in inputs if each.is_tensor and each.expr is not None]
        return [Wrap(expr, "tf.cast({it}, tf.float32)") for expr in exprs], "float32"
    return [
        cast(each, anchor) for each in inputs if each is not anchor and _differs(each, anchor)
    ], anchor.now.dtype


def _differs(given: Input, anchor: Input) -> bool:
    """Whether an operand might not be taken as it is beside the anchor."""
    now, wanted = given.now, anchor.now.dtype
    if now.kind in HOST_KINDS or now.kind == "sequence":
        return now.dtype == "bool"
    if now.dtype is not None and (wanted is not None or now.dtype in ("int", "bool")):
        return now.dtype != wanted
    # Two tensors on the gradient's path are taken to agree, as they nearly always do.
    return not (given.is_tensor and (now.carries or given.changed))


def _spelled_out(value: Value, changes: list[Change]) -> list[Change]:
    """`a += b` as `a = a + b`, so that the left side can be converted."""
    node = value.node
    assert isinstance(node, ast.AugAssign)
    if value.name not in _SYMBOLS or not isinstance(node.target, (ast.Name, ast.Attribute)):
        raise NoRepair("its left side needs a cast")
    left, holes = "{a}", {"a": node.target, "b": node.value}
    rest: list[Change] = []
    for change in changes:
        if isinstance(change, Wrap) and change.node is node.target:
            left = change.template.replace("{it}", left)
            holes.update(change.holes)  # type: ignore[arg-type]
        else:
            rest.append(change)
    return [Replace(node, f"{{a}} = {left} {_SYMBOLS[value.name]} {{b}}", holes), *rest]


def tensorflow_call(value: Value, inputs: list[Input]) -> Rewrite:
    """A TensorFlow function, which used to convert an array to whatever dtype it needed."""
    entry = value.entry
    assert entry is not None
    data = [
        each
        for each in inputs
        if each.edge.effect not in (Effect.SHAPE, Effect.INDEX) and each.edge.parameter
    ]
    floating = [each for each in data if each.is_tensor and each.now.dtype not in ("int", "bool")]
    changes: list[Change] = []
    for given in data:
        known = {item.dtype for item in given.now.items if item.kind in ("tensor", "variable")} & set(FLOATS)
        if given.changed and len(known) > 1 and given.expr is not None:
            widest = max(known, key=lambda dtype: FLOATS.index(str(dtype)))
            changes.append(Wrap(given.expr, f"[tf.cast(part, tf.{widest}) for part in {{it}}]"))
    if not floating:
        packed = next((each.now.dtype for each in data if each.changed and each.now.kind == "sequence"), None)
        narrowed = value.kind is Kind.TENSOR and not changes and packed in FLOATS and value.dtype != packed
        return Rewrite(changes, tensor(value, packed) if narrowed and value.edge("dtype") is None else None)
    anchor = _anchor(floating)
    for position, given in enumerate(data if "casts" not in entry.tags else ()):
        if given is not anchor and _misfits(value, given, anchor, leads=position < data.index(anchor)):
            changes.append(cast(given, anchor))
    own_dtype = (
        value.edge("dtype") is not None or value.dtype in ("int", "bool") or value.kind is not Kind.TENSOR
    )
    same = own_dtype or anchor.now.dtype in (value.dtype, None) or (value.dtype or "").startswith("complex")
    return Rewrite(changes, None if same else Retyped(tensor(value, anchor.now.dtype).now))


def _misfits(value: Value, given: Input, anchor: Input, leads: bool) -> bool:
    now, wanted = given.now, anchor.now.dtype
    arithmetic = not value.tags.isdisjoint(_ARITHMETIC)
    if given.is_tensor:
        if now.dtype in ("bool", "int"):
            return given.changed and arithmetic
        return (given.changed or anchor.changed) and None not in (now.dtype, wanted) and now.dtype != wanted
    # An op takes its dtype from its first operand, even if that is an array or a number.
    if not (leads and anchor.changed) or given.edge.effect is not Effect.LIVE:
        return False
    if now.kind == "number":
        return arithmetic and (now.dtype != "float" or wanted != "float32")
    return now.kind == "array" and now.dtype != wanted and (now.dtype in FLOATS or arithmetic)


def absorbed(value: Value, inputs: list[Input]) -> Rewrite:
    """A layer or a loss, which casts its inputs; or `assign`, which no longer does."""
    given = inputs[0]
    if value.op is not Op.ASSIGN or not given.promoted or value.context.traced:
        return Rewrite()
    return Rewrite(bystanders.give_back(given, for_method=True))
