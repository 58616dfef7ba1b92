"""Users of a former array or float that are not on the gradient's path: they keep what they had."""

from __future__ import annotations

import ast

from tapefix.flow.library import is_numeric
from tapefix.flow.values import Op, Value
from tapefix.mapping.operands import Effect, Operand
from tapefix.repair.changes import Change, Insert, Replace, Wrap
from tapefix.repair.retyped import HOST_KINDS, Input, NoRepair, Retyped, Rewrite, is_repeatable
from tapefix.repair.scene import Scene


def _old_type(was: Operand, certain: bool, hole: str, for_method: bool = False) -> str:
    """Code that gives a tensor its old type. Unless `certain`, it may still have that type."""
    if was.kind == "number":
        return f"{'int' if was.dtype == 'int' else 'bool' if was.dtype == 'bool' else 'float'}({hole})"
    # A float64 scalar is a Python float too, which is what lets `json` take it.
    if was.rank == 0 and was.dtype in ("float64", None) and not for_method:
        return f"np.float64({hole})"
    if certain:
        return f"{hole}.numpy()"
    return f"np.asarray({hole})[()]" if was.rank in (0, None) else f"np.asarray({hole})"


def give_back(given: Input, for_method: bool = False) -> list[Change]:
    """The change that hands an operand over as what it was."""
    if given.edge.value.op is Op.PACK:
        return _give_back_items(given)
    if not given.changed or not given.is_tensor or (given.was.kind not in HOST_KINDS and not for_method):
        return []
    if given.expr is None:
        raise NoRepair("it needs an array, and its argument is not written out here")
    return [Wrap(given.expr, _old_type(given.was, not given.strays, "{it}", for_method))]


def _leaves(was: Operand, now: Operand) -> list[tuple[Operand, Operand]]:
    if not was.items:
        return [(was, now)]
    return [leaf for pair in zip(was.items, now.items, strict=False) for leaf in _leaves(*pair)]


def _give_back_items(given: Input) -> list[Change]:
    leaves = _leaves(given.was, given.now)
    promoted = [was for was, now in leaves if was.kind in HOST_KINDS and now.kind not in HOST_KINDS]
    if not promoted:
        return []
    if given.expr is None:
        raise NoRepair("it needs arrays, and its argument is not written out here")
    scalars = all(was.rank == 0 for was in promoted)
    old = "float(v)" if scalars else "v.numpy()"
    flat = not any(item.items for item in given.was.items)
    if flat and given.edge.value.name == "list" and len(promoted) == len(leaves):
        return [Wrap(given.expr, f"[{old if scalars else 'np.asarray(v)'} for v in {{it}}]")]
    if any(was.kind == "tensor" for was, _ in leaves):
        old = "v.numpy()"
    return [Wrap(given.expr, f"tf.nest.map_structure(lambda v: {old} if tf.is_tensor(v) else v, {{it}})")]


def hold(scene: Scene, value: Value, given: Input) -> Rewrite:
    """A value that is passed, returned or stored."""
    if not given.changed:
        return Rewrite()
    passes_on = Rewrite(result=Retyped(given.now, given.strays))
    if scene.on_path(value) or value.context.traced or given.expr is None or value.origin in scene.targets:
        return passes_on
    # What still goes into the loss, as a mask or a constant, may as well stay a tensor.
    if value in scene.feeding and not any(
        kept.frame in value.origin.frame.chain() and kept.id <= value.id and scene.on_path(kept)
        for kept in scene.kept
    ):
        return passes_on
    changes = give_back(given)
    return Rewrite(changes) if changes else passes_on


def use(value: Value, inputs: list[Input]) -> Rewrite:
    """Formatting, a type test, or a question about size or dtype."""
    node, given = value.node, inputs[0]
    if (
        value.name == "size"
        and isinstance(node, ast.Attribute)
        and given.changed
        and given.was.kind != "tensor"
    ):
        template = "int(np.size({x}))" if given.strays else "{x}.shape.num_elements()"
        return Rewrite([Replace(node, template, {"x": node.value})])
    if value.name == "dtype" and isinstance(node, ast.Attribute):
        parent = value.frame.module.parents[node]
        callee = ast.unparse(parent.func) if isinstance(parent, ast.Call) else ""
        if not given.promoted or value.context.traced or callee.startswith("tf."):
            return Rewrite()
        return Rewrite(give_back(given, for_method=True))
    if value.context.traced or value.name in ("number", ""):
        return Rewrite()
    if value.name == "text":
        return Rewrite([change for each in inputs for change in _as_text(each)])
    return Rewrite([change for each in inputs for change in give_back(each)])


def _as_text(given: Input) -> list[Change]:
    if given.edge.value.op is not Op.PACK:
        return give_back(given, for_method=given.promoted)
    # The items of a display were converted one by one, as they were put in.
    return [] if isinstance(given.expr, (ast.Tuple, ast.List, ast.Dict)) else give_back(given)


def call(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite:
    """A call or an attribute that is not on the path."""
    entry = value.entry
    if "mutates" in value.tags and inputs[0].changed:
        return mutation(scene, value, inputs)
    if value.op is Op.PREDICT or "custom" in value.tags or "numpy_function" in value.tags:
        return Rewrite()
    changes: list[Change] = []
    for position, given in enumerate(inputs):
        receiver = position == 0 and (value.op is Op.ATTRIBUTE or value.name.startswith("numpy.ndarray."))
        if given.edge.parameter == "callee" or not given.changed:
            continue
        if receiver and value.op is Op.ATTRIBUTE and given.was.kind not in HOST_KINDS:
            continue
        if receiver and value.name.endswith(".item") and given.was.rank == 0 and _is_plain_call(value.node):
            assert isinstance(value.node, ast.Call) and given.expr is not None
            return Rewrite([Replace(value.node, "float({x})", {"x": given.expr})])
        if receiver or entry is None or not _takes_tensors(value, given):
            changes += give_back(given, for_method=receiver)
    return Rewrite(changes)


def _is_plain_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and not node.args


def _takes_tensors(value: Value, given: Input) -> bool:
    """Whether a library call gives for a tensor just what it gave for the array or the number."""
    entry = value.entry
    assert entry is not None
    if entry.name in ("builtins.float", "builtins.int") or entry.name.startswith("math."):
        return True
    if not is_numeric(entry) or entry.name.endswith(("flip", "flipud", "fliplr")):
        return False
    exact = value.dtype in ("int", "bool") or given.edge.effect is Effect.SHAPE
    return exact or given.was.dtype == given.now.dtype or bool(value.rank)


def mutation(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite:
    """An array that is changed in place after the path is done with it."""
    whole, *others = inputs
    changes = [change for each in others if each.edge.parameter == "index" for change in give_back(each)]
    if not whole.changed:
        return Rewrite(changes)
    later = scene.stage.users.get(value, ())
    if not isinstance(whole.expr, ast.Name) or any(value.frame not in user.frame.chain() for user in later):
        raise NoRepair("it changes in place an array that is also used elsewhere")
    assert is_repeatable(whole.expr)
    statement = value.frame.module.statement_of(value.node)
    return Rewrite([Insert(statement, "{x} = np.array({x})", holes={"x": whole.expr}), *changes])
