"""Arrays that are filled or patched item by item, which a tensor cannot be."""

from __future__ import annotations

import ast

from tapefix.flow.values import Op, Value
from tapefix.mapping.operands import Operand
from tapefix.project import scopes
from tapefix.repair.changes import Change, Insert, Replace
from tapefix.repair.retyped import FLOATS, Input, NoRepair, Retyped, Rewrite, tensor
from tapefix.repair.scene import Scene, allocations_of
from tapefix.repair.subscripts import Form, Part, is_never_negative, parts_of
from tapefix.verdicts import sources

_UPDATES = {type(None): "update", ast.Add: "add", ast.Sub: "sub"}


def _stores_into(scene: Scene, allocation: Value) -> list[Value]:
    return [value for value in scene.values if value.op is Op.STORE and value.origin is allocation]


def _dtype_for(scene: Scene, stores: list[Value]) -> str:
    """The dtype of the tensors from which the stored values come."""
    history = (each for store in stores for each in sources.history(store.edges[2].value))
    dtypes = (
        each.dtype
        for each in history
        if scene.carries(each) and each not in scene.path and each.dtype in FLOATS
    )
    return next(dtypes, None) or "float32"


def allocation(scene: Scene, value: Value, inputs: list[Input]) -> Rewrite | None:
    """`np.zeros(n)` and its like, where tensors are stored into the result."""
    stores = _stores_into(scene, value) if "allocates" in value.tags else []
    node = value.node
    if not stores or not isinstance(node, ast.Call):
        return None
    if value.dtype in ("int", "bool"):
        raise NoRepair("the array holds integers, so what is stored in it is rounded")
    dtype = _dtype_for(scene, stores)
    result = Retyped(Operand("tensor", value.rank, dtype))
    loop = _filling_loop(stores[0])
    if loop is not None:
        name = ast.Name(_name_of(stores[0]).id)
        return Rewrite([Replace(node, "[]"), Insert(loop, "{x} = tf.stack({x})", True, {"x": name})], result)
    maker, first = value.name.rpartition(".")[2].replace("empty", "zeros"), inputs[0]
    if maker.startswith("full") or first.expr is None:
        return Rewrite([Replace(node, f"tf.cast({{x}}, tf.{dtype})", {"x": node})], result)
    shape = "[{x}]" if first.now.kind == "number" and not maker.endswith("_like") else "{x}"
    keyword = "" if dtype == "float32" and not maker.endswith("_like") else f", dtype=tf.{dtype}"
    return Rewrite([Replace(node, f"tf.{maker}({shape}{keyword})", {"x": first.expr})], result)


def _name_of(store: Value) -> ast.Name:
    code = store.edges[0].expr
    if not isinstance(code, ast.Name):
        raise NoRepair("the array is not held in a plain name, so it cannot be replaced by a tensor", store)
    return code


def _filling_loop(store: Value) -> ast.For | None:
    """The loop that does nothing with a new vector but fill it in order, if there is such a one."""
    module, statement = store.frame.module, store.node
    loop, made = module.parents[statement], allocations_of(store)
    if not (
        isinstance(loop, ast.For) and isinstance(statement, ast.Assign) and made and statement in loop.body
    ):
        return None
    target, call = statement.targets[0], made[0].node
    birth = module.parents[call]
    if not (
        isinstance(target, ast.Subscript)
        and isinstance(call, ast.Call)
        and call.args
        and isinstance(birth, ast.Assign)
    ):
        return None
    counter, count = _counted(loop)
    size = (
        call.args[0].elts[0]
        if isinstance(call.args[0], (ast.Tuple, ast.List)) and call.args[0].elts
        else call.args[0]
    )
    block = module.siblings(loop)
    if (
        made[0].rank != 1
        or store.edges[2].value.rank != 0
        or birth not in block
        or len(statement.targets) > 1
    ):
        return None
    between = block[block.index(birth) + 1 : block.index(loop) + 1]
    nodes = [node for each in between for node in ast.walk(each)]
    mentions = [node for node in nodes if isinstance(node, ast.Name) and node.id == _name_of(store).id]
    rebound = set(scopes.bound_names([*between[:-1], *loop.body]))
    steady = rebound.isdisjoint(
        node.id for node in (*ast.walk(size), target.slice) if isinstance(node, ast.Name)
    )
    whole = not any(isinstance(node, (ast.Break, ast.Continue, ast.Return)) for node in nodes)
    in_order = scopes.last_name(target.slice) == counter != "" and ast.unparse(size) == count
    return loop if in_order and whole and steady and len(mentions) == 1 else None


def _counted(loop: ast.For) -> tuple[str, str]:
    """The name that counts a loop's turns from zero, and the code for their number."""
    match loop:
        case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), [count], [])):
            return counter, ast.unparse(count)
        case ast.For(ast.Tuple([ast.Name(counter), _]), ast.Call(ast.Name("enumerate"), [items], [])):
            return counter, f"len({ast.unparse(items)})"
    return "", ""


def store(scene: Scene, value: Value, whole: Input, index: Input, item: Input) -> Rewrite:
    """`a[i] = x` on the path, as the making of a new tensor."""
    statement, name = value.node, _name_of(value)
    if not isinstance(statement, (ast.Assign, ast.AugAssign)) or item.expr is not statement.value:
        raise NoRepair("it stores into an array as one of several targets")
    if isinstance(statement, ast.Assign) and len(statement.targets) > 1:
        raise NoRepair("it stores into an array as one of several targets")
    _refuse_aliases(scene, value, name)
    dtype = whole.now.dtype if whole.is_tensor else item.now.dtype if item.is_tensor else None
    if value.dtype in ("int", "bool"):
        raise NoRepair("the array holds integers, so what is stored in it is rounded")
    holes = {"x": name, "item": item.expr}
    code = "{x}.dtype" if whole.is_tensor and not whole.strays else f"tf.{dtype}"
    if dtype not in FLOATS and code != "{x}.dtype":
        raise NoRepair("the dtype of what is stored is not known here")
    agrees = item.is_tensor and item.now.dtype in (dtype, None) and not item.strays
    element = "{item}" if agrees else f"tf.cast({{item}}, {code})"
    result = tensor(value, dtype)
    if _filling_loop(value) is not None:
        element = element.replace("{x}.dtype", f"tf.{dtype}")
        return Rewrite([Replace(statement, f"{{x}}.append({element})", holes)], result)
    verb = _UPDATES.get(type(getattr(statement, "op", None)))
    if verb is None:
        raise NoRepair("TensorFlow can scatter only by `=`, `+=` and `-=`")
    buffer = "{x}" if whole.is_tensor and not whole.strays else f"tf.cast({{x}}, {code})"
    template = _scatter(value, _all_parts(value, index), verb, buffer, element, item, holes)
    changes: list[Change] = [Replace(statement, template, holes)]
    return Rewrite(changes, result)


def _refuse_aliases(scene: Scene, value: Value, name: ast.Name) -> None:
    origin, users = value.origin, scene.stage.users
    names = {
        edge.expr.id
        for user in users.get(value, ())
        for edge in user.edges
        if edge.value is value and isinstance(edge.expr, ast.Name)
    }
    handed_in = origin.frame is not value.frame and any(
        value.frame not in user.frame.chain() for user in users.get(value, ())
    )
    function = value.frame.function
    body = function.definition.body if function else None
    parameters = {each.arg for each in function.definition.args.args} if function else set()
    foreign = isinstance(body, list) and name.id not in {*scopes.bound_names(body), *parameters}
    if names - {name.id} or handed_in or foreign:
        raise NoRepair("it changes in place an array that is also used under another name")


def _all_parts(value: Value, index: Input) -> list[Part]:
    """The parts of the index, if the store is written with one pair of brackets."""
    statement = value.node
    target = statement.targets[0] if isinstance(statement, ast.Assign) else getattr(statement, "target", None)
    parts = parts_of(index)
    outer: list[ast.expr] = []
    while isinstance(target, ast.Subscript) and isinstance(target.value, ast.Subscript):
        target = target.value
        outer.insert(0, target.slice)
    if not all(isinstance(code, (ast.Name, ast.Constant)) for code in outer) or (
        outer and parts[0].form is not Form.SCALAR
    ):
        raise NoRepair("it stores through a view of the array")
    return [*(Part(Form.SCALAR, parts[0].value, code) for code in outer), *parts]


def _scatter(
    value: Value,
    parts: list[Part],
    verb: str,
    buffer: str,
    element: str,
    item: Input,
    holes: dict[str, ast.expr],
) -> str:
    holes.update({f"i{n}": part.code for n, part in enumerate(parts)})
    leading = [part for part in parts if part.form is not Form.ALL]
    scatter = f"{{x}} = tf.tensor_scatter_nd_{verb}({buffer}"
    if not leading and verb == "update":
        return f"{{x}} = tf.broadcast_to({element}, {{x}}.shape)"
    if leading and leading == parts[: len(leading)] and all(part.form is Form.SCALAR for part in leading):
        indices = [
            (
                f"{{i{n}}}"
                if is_never_negative(part.value) or isinstance(part.code, ast.Name)
                else f"{{i{n}}} % {{x}}.shape[{n}]"
            )
            for n, part in enumerate(leading)
        ]
        single = value.rank == len(leading) and item.now.rank == 0
        updates = (
            f"[{element}]" if single else f"tf.broadcast_to({element}, [1, *{{x}}.shape[{len(leading)}:]])"
        )
        return f"{scatter}, [[{', '.join(indices)}]], {updates})"
    mask = parts[0]
    same_shape = mask.value.rank == value.rank is not None or any(
        edge.value.origin is value.origin for edge in mask.value.edges
    )
    if len(parts) == 1 and mask.form is Form.MASK and item.now.rank == 0 and same_shape and verb == "update":
        plain = (
            "{item}"
            if item.now.kind == "number" and item.now.dtype == "float" and buffer == "{x}"
            else element
        )
        return f"{{x}} = tf.where({{i0}}, {plain}, {buffer})"
    if value.context.traced or any(
        part.form not in (Form.ALL, Form.SLICE, Form.SCALAR, Form.MASK) for part in parts
    ):
        raise NoRepair("a tensor cannot be updated at this kind of index")
    name = value.frame.module.free_name("positions")
    index = ", ".join(f"{{i{n}}}" for n in range(len(parts)))
    return (
        f"{name} = np.stack([axis[{index}] for axis in np.indices({{x}}.shape)], axis=-1)\n"
        f"{scatter}, {name}, tf.broadcast_to({element}, {name}.shape[:-1]))"
    )
