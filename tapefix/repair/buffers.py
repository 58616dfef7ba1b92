"""Arrays made to be filled. One that a loop fills in order becomes a list, and any other a tensor."""

from __future__ import annotations

import ast

from tapefix.graph.values import Op, Value
from tapefix.mapping.tags import Tag
from tapefix.project import scopes
from tapefix.repair.changes import Insert, Replace, Wrap
from tapefix.repair.graph_index import place_of
from tapefix.repair.retyped import FLOATS, Input, NoRepair, Rewrite, fit, tensor
from tapefix.repair.seeding import allocation_of
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources

_MAKERS = {"zeros": "zeros", "empty": "zeros", "ones": "ones"}


def allocation(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite | None:
    """`np.zeros(n)` and its like, where tensors are stored into the result."""
    stores, node = subgraph.stores.get(value), value.node
    if not stores or Tag.ALLOCATES not in value.tags or not isinstance(node, ast.Call):
        return None
    if any(each.now.carries for each in inputs[1:]):
        return None
    require_floats(value)
    dtype = _dtype_for(subgraph, stores)
    result = tensor(value, dtype)
    if (loop := filling_loop(stores[0])) is not None:
        stacking = Insert(loop, "{x} = tf.stack({x})", True, {"x": ast.Name(_name_of(stores[0]))})
        return Rewrite([Replace(node, "[]"), stacking], result)
    name, _, like = value.function.rpartition(".")[2].partition("_")
    first = inputs[0]
    if name not in _MAKERS or first.expr is None:
        return Rewrite([Wrap(node, f"tf.cast({{it}}, tf.{dtype})")], result)
    shape = "[{x}]" if first.now.kind == "number" and not like else "{x}"
    implied = "float32" if not like else first.now.dtype if fit(first.other_types, dtype) else None
    keyword = "" if dtype == implied else f", dtype=tf.{dtype}"
    template = f"tf.{_MAKERS[name]}{'_like' if like else ''}({shape}{keyword})"
    return Rewrite([Replace(node, template, {"x": first.expr})], result)


def require_floats(array: Value) -> None:
    """Raise `NoRepair` for an array that cannot hold a gradient."""
    if array.dtype in ("int", "bool"):
        raise NoRepair("the array holds integers, so what is stored in it is rounded")


def _dtype_for(subgraph: Subgraph, stores: list[Value]) -> str:
    """The dtype of the tensors from which the stored values come, unless NumPy's float64 is needed."""
    if any(place_of(store) in subgraph.wide for store in stores):
        return "float64"
    for store in stores:
        for each in sources.history(store.item.value):
            if subgraph.carries(each) and each not in subgraph.path and each.dtype in FLOATS:
                return each.dtype
    return "float32"


def _name_of(store: Value) -> str:
    code = store.whole.expr
    return code.id if isinstance(code, ast.Name) else ""


def filling_loop(store: Value) -> ast.For | None:
    """The loop that does nothing with a new array but fill it in order, if there is such a one."""
    module, made = store.frame.module, allocation_of(store)
    loop = module.parents[store.node]
    if made is None or not isinstance(loop, ast.For) or store.node not in loop.body or loop.orelse:
        return None
    birth, block = module.parents[made.node], module.siblings(loop)
    if not isinstance(birth, ast.Assign) or birth not in block[: block.index(loop)]:
        return None
    if [ast.unparse(target) for target in birth.targets] != [_name_of(store)]:
        return None
    (counter, count), size = _counted(loop), _length(made)
    if size is None or ast.unparse(size) != count or _row_index(store) != counter:
        return None
    between = block[block.index(birth) + 1 : block.index(loop)]
    nodes = [node for each in (*between, loop) for node in ast.walk(each)]
    mentions = sum(isinstance(node, ast.Name) and node.id == _name_of(store) for node in nodes)
    leaves = any(isinstance(node, (ast.Break, ast.Continue, ast.Return)) for node in nodes)
    read = {counter, *(node.id for node in ast.walk(size) if isinstance(node, ast.Name))}
    steady = read.isdisjoint(scopes.bound_names([*between, *loop.body]))
    return loop if steady and mentions == 1 and not leaves else None


def _length(made: Value) -> ast.expr | None:
    """The code for the length of a new array's first axis."""
    shape = made.subject.expr
    if made.function.endswith("_like"):
        return None
    return shape.elts[0] if isinstance(shape, (ast.Tuple, ast.List)) and shape.elts else shape


def _row_index(store: Value) -> str | None:
    """The `i` of `a[i] = row` or `a[i, :] = row`, if the row needs no broadcasting."""
    item = store.item.value
    if store.rank is None or item.rank != store.rank - 1 or item.op is Op.PACK:
        return None
    match store.node:
        case ast.Assign([ast.Subscript(ast.Name(), ast.Name(index))]):
            return index
        case ast.Assign([ast.Subscript(ast.Name(), ast.Tuple([ast.Name(index), *rest]))]):
            return index if all(ast.unparse(part) == ":" for part in rest) else None
    return None


def _counted(loop: ast.For) -> tuple[str, str]:
    """The name that counts a loop's turns from zero, and the code for their number."""
    match loop:
        case ast.For(ast.Name(counter), ast.Call(ast.Name("range"), [count] | [ast.Constant(0), count], [])):
            return counter, ast.unparse(count)
        case ast.For(ast.Tuple([ast.Name(counter), _]), ast.Call(ast.Name("enumerate"), [items], [])):
            return counter, f"len({ast.unparse(items)})"
    return "", ""
