"""Calls on the gradient's path: NumPy's, conversions, builtins, `predict`, and unknown ones."""

from __future__ import annotations

import ast
import re

from tapefix.flow.functions import underlying
from tapefix.flow.objects import Class, Instance, Library
from tapefix.flow.values import Kind, Op, Value
from tapefix.mapping import Declined, Entry, Table, translate
from tapefix.mapping.operands import UNKNOWN, Operand
from tapefix.project import scopes
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.retyped import FLOATS, Input, NoRepair, Retyped, Rewrite, dtype_template, tensor
from tapefix.repair.scene import Scene

_RENAME = re.compile(r"(tf\.[\w.]+)\(\{\w+\}\)")


def translated(entry: Entry, value: Value, inputs: dict[str, Input]) -> Rewrite:
    """A step in the form that the mapping has for it."""
    changes: list[Change] = []
    operands: dict[str, Operand] = {}
    holes = {name: given.expr for name, given in inputs.items() if given.expr is not None}
    for name, given in inputs.items():
        now = given.now
        if given.strays and now.dtype in FLOATS:
            now = now._replace(dtype_code=f"tf.{now.dtype}")
        if not all(_fits(stray, now) for stray in given.strays) and given.expr is not None:
            changes.append(Wrap(given.expr, f"tf.cast({{it}}, {dtype_template(given, {})})"))
        operands[name] = now
    form = translate(entry, operands)
    if isinstance(form, Declined):
        raise NoRepair(form.reason)
    if not isinstance(value.node, ast.expr) or any(
        f"{{{name}}}" in form.template for name in inputs.keys() - holes.keys()
    ):
        raise NoRepair("its arguments are not written out here")
    passed = inputs.get(form.template.strip("{}"))
    if passed is not None and passed.strays:
        return Rewrite([Replace(value.node, form.template, holes)], Retyped(form.result, passed.strays))
    return Rewrite([*changes, Replace(value.node, form.template, holes)], Retyped(form.result))


def _fits(stray: Operand, wanted: Operand) -> bool:
    """Whether TensorFlow, given an array or a number where a tensor may also come, picks the same dtype."""
    return (stray.dtype, wanted.dtype) == ("float", "float32") or stray.dtype == wanted.dtype is not None


def host_call(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite:
    """A NumPy, SciPy or `math` call."""
    entry, node = value.entry, value.node
    assert entry is not None
    if "mutates" in entry.tags:
        raise NoRepair("it changes an array in place, which a tensor does not allow")
    if isinstance(node, ast.Call) and (
        any(isinstance(code, ast.Starred) for code in node.args)
        or any(not keyword.arg for keyword in node.keywords)
    ):
        raise NoRepair("its arguments are unpacked with `*`, so they cannot be checked")
    named = {given.edge.parameter: given for given in inputs if given.edge.parameter}
    if not any(given.is_tensor or given.now.items for given in named.values()) and not scene.on_path(value):
        return Rewrite()
    rewrite = translated(entry, value, named)
    if (
        isinstance(node, ast.Call)
        and not entry.name.startswith("numpy.ndarray.")
        and _is_handed_in(value, node.func)
    ):
        rewrite.changes = [_at_its_mention(scene, value, rewrite.changes)]
    elif value in scene.stopped and isinstance(node, ast.expr):
        rewrite.changes.append(Wrap(node, "tf.stop_gradient({it})"))
    if value.name.endswith(".tolist") and rewrite.result and value.rank:
        rewrite.result = Retyped(Operand("tensor", value.rank, next(iter(named.values())).now.dtype))
    return rewrite


def _is_handed_in(value: Value, callee: ast.expr) -> bool:
    """Whether the function that is called is an argument or an attribute, so may be another next time."""
    while isinstance(callee, (ast.Attribute, ast.Subscript)):
        if isinstance(callee, ast.Subscript):
            return True
        callee = callee.value
    scope = value.frame.scope
    while scope.parent is not None:
        bound = scope.names.get(scopes.last_name(callee))
        if bound is not None:
            return not isinstance(bound.node, (ast.Import, ast.ImportFrom)) or isinstance(bound, Library)
        scope = scope.parent
    return False


def _at_its_mention(scene: Scene, value: Value, changes: list[Change]) -> Change:
    """Swap the function where it is handed over, as in `Net(activation=np.tanh)`."""
    only = changes[0] if len(changes) == 1 else None
    plain = _RENAME.fullmatch(only.template) if isinstance(only, Replace) else None
    module, name = value.frame.module, value.name.rpartition(".")[2]
    mentions = [
        node
        for node, parent in module.parents.items()
        if isinstance(node, ast.Attribute) and node.attr == name and isinstance(node.value, ast.Name)
        if node.value.id in ("np", "numpy") and getattr(parent, "func", None) is not node
    ]
    calls = (other for graph in scene.stage.graphs for other in graph.values if other.entry is value.entry)
    indirect = [
        other for other in calls if isinstance(other.node, ast.Call) and _is_handed_in(other, other.node.func)
    ]
    if plain is None or len(mentions) != 1 or not all(other in scene.path for other in indirect):
        raise NoRepair(
            f"the function is handed in from elsewhere, where a TensorFlow one must replace `{name}`"
        )
    return Replace(mentions[0], plain[1])


def conversion(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite:
    """`convert_to_tensor`, `constant` or `Variable` of what is now a tensor."""
    node, given = value.node, inputs[0]
    if not isinstance(node, ast.Call) or given.expr is None:
        raise NoRepair("its argument is not written out here")
    if value.kind is Kind.VARIABLE:
        if not scene.on_path(value):
            return Rewrite([Wrap(given.expr, "{it}.numpy()")] if given.promoted and not given.strays else [])
        if value.changed is not None or value in scene.sources:
            raise NoRepair("the variable is assigned to or trained, which a tensor cannot be")
    listed = given.now.kind == "sequence"
    if not (given.is_tensor or listed) or (
        listed and value.name == "convert_to_tensor" and not given.changed
    ):
        return Rewrite()
    holes = {"x": given.expr}
    template, dtype = "{x}", given.now.dtype
    if listed or given.strays or given.now.kind == "variable":
        template = (
            "tf.stack({x})" if listed and value.name != "convert_to_tensor" else "tf.convert_to_tensor({x})"
        )
    wanted = next((each for each in inputs if each.edge.parameter == "dtype"), None)
    if wanted is not None and wanted.now.const is not None and wanted.expr is not None:
        if wanted.now.const is UNKNOWN or wanted.now.const != dtype or given.strays:
            holes["dtype"] = wanted.expr
            template = "tf.cast({x}, {dtype})" if not listed else f"tf.cast({template}, {{dtype}})"
        dtype = value.dtype
    elif value.dtype in FLOATS and (
        given.strays or (value.dtype == "float32" != dtype and dtype is not None)
    ):
        template, dtype = f"tf.cast({template if listed else '{x}'}, tf.{value.dtype})", value.dtype
    shape = next(
        (k.value for k in node.keywords if k.arg == "shape"), node.args[2] if len(node.args) > 2 else None
    )
    if shape is not None and value.name == "constant":
        if given.now.rank is None:
            raise NoRepair("whether `shape=` fills or reshapes depends on a rank that is not known here")
        holes["shape"] = shape
        template = f"tf.{'reshape' if given.now.rank else 'broadcast_to'}({template}, {{shape}})"
    if template == "tf.convert_to_tensor({x})" and value.name == "convert_to_tensor" and wanted is None:
        return Rewrite([], None if dtype == value.dtype else tensor(value, dtype))
    same = value.kind is Kind.TENSOR and dtype == value.dtype
    return Rewrite([Replace(node, template, holes)], None if same else tensor(value, dtype))


def builtin(table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """Python's `sum`, `max`, `min`, `abs` or `pow`."""
    first, node = inputs[0], value.node
    plain = isinstance(node, ast.Call) and not node.keywords
    name, operands = "", {}
    if value.name in ("max", "min") and plain and len(inputs) == 2:
        # The builtin would return the bare constant, with no gradient, whenever that wins.
        name, operands = f"numpy.{value.name}imum", {"x1": first, "x2": inputs[1]}
    elif (
        value.name in ("max", "min")
        and plain
        and len(inputs) == 1
        and not isinstance(first.expr, ast.GeneratorExp)
    ):
        name, operands = f"numpy.{value.name}", {"a": first}
    elif value.name == "sum" and plain and len(inputs) == 1 and first.is_tensor and first.expr is not None:
        assert isinstance(node, ast.expr)
        template = "tf.reduce_sum({x})" if first.now.rank == 1 else "tf.reduce_sum({x}, axis=0)"
        return Rewrite([Replace(node, template, {"x": first.expr})], tensor(value, first.now.dtype))
    entry = table.lookup(name) if name else None
    if entry is not None:
        names = entry.bind(len(operands), ()).names
        return translated(entry, value, dict(zip(names, operands.values(), strict=True)))
    anchor = next((each for each in inputs if each.changed), first)
    same = value.kind is Kind.TENSOR and anchor.now.dtype == value.dtype
    return Rewrite(result=None if same else tensor(value, anchor.now.dtype, anchor.strays))


def predict(scene: Scene, value: Value, output: Input) -> Rewrite:
    """`model.predict(x)` as a call of the model."""
    node, model = value.node, value.callee
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        raise NoRepair("it is not called by name here")
    batch = node.args[0] if node.args else next((k.value for k in node.keywords if k.arg == "x"), None)
    if batch is None or isinstance(batch, ast.Starred):
        raise NoRepair("its arguments are not written out here")
    if any(
        keyword.arg == "steps" and getattr(keyword.value, "value", 0) is not None for keyword in node.keywords
    ):
        raise NoRepair("`steps=` has no counterpart in a call of the model")
    known = isinstance(model, Instance)
    template = (
        "{model}({x}, training=False)"
        if isinstance(model, Instance) and _takes_training(model)
        else "{model}({x})"
    )
    guess = (
        "" if known or _is_model(scene, model) else f"that `{ast.unparse(node.func.value)}` is a Keras model"
    )
    changes: list[Change] = [Replace(node, template, {"model": node.func.value, "x": batch})]
    if value in scene.stopped:
        changes.append(Wrap(node, "tf.stop_gradient({it})"))
    return Rewrite(changes, tensor(value, output.now.dtype), guess)


def _takes_training(model: Instance) -> bool:
    bases = (model.cls.order or [model.cls]) if model.cls else []
    own = (base.members.get("call") for base in bases if isinstance(base, Class))
    function = next(filter(None, map(underlying, own)), None)
    return function is None or any(parameter.arg == "training" for parameter in function.definition.args.args)


def _is_model(scene: Scene, holder: Value | None) -> bool:
    """Whether an unknown object is one whose weights are differentiated."""
    asked = (
        source.value
        for graph in scene.stage.graphs
        for query in graph.queries
        for source in query.sources or ()
    )
    return holder is not None and holder.weights is not None and holder.weights in asked


def unresolved(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite:
    """A call that was not followed, and that now gets a tensor where it got an array."""
    callee, node = value.callee, value.node
    if "custom" in value.tags or not any(
        given.promoted or (given.changed and given.now.items) for given in inputs
    ):
        return Rewrite()
    if isinstance(callee, Library) or value.kind is Kind.FOREIGN:
        raise NoRepair("it is outside the project, and is not known to take tensors")
    trains = isinstance(node, ast.Call) and any(keyword.arg == "training" for keyword in node.keywords)
    of_keras = (
        callee is not None and isinstance(callee.callee or callee.owner, Instance) and callee.op is Op.OPAQUE
    )
    if trains or of_keras or _is_model(scene, callee):
        return Rewrite()
    spelled = value.frame.module.code(node.func if isinstance(node, ast.Call) else node)
    return Rewrite(guess=f"that `{spelled}` takes a tensor and computes in TensorFlow")
