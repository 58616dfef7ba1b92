"""Questions about a former array's shape, to which a tensor gives another kind of answer."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.flow.state import Frame
from tapefix.flow.values import TENSORS, Op, Value
from tapefix.repair.changes import Replace, Wrap
from tapefix.repair.retyped import FLOATS, NoRepair, Retyped, Rewrite
from tapefix.repair.scene import Scene, definition_of, grouped
from tapefix.repair.tracing import FIXED_BATCH, may_lack_batch_size

_After = Mapping[Value, Retyped]


def adjustments(scene: Scene, after: _After) -> Iterator[tuple[Value, Rewrite]]:
    """The further rewrites that `.shape`, `.size` and `len` need, given what each value has become."""
    users = (value for value in scene.values if any(edge.value in after for edge in value.edges))
    for frame, values in grouped((*users, *scene.seeds), lambda value: value.frame).items():
        edges = [edge for value in values for edge in value.edges if edge.value.op is not Op.PACK]
        named = [(edge.expr.id, edge.value) for edge in edges if isinstance(edge.expr, ast.Name)]
        named += [(str(name), value) for name, value in frame.scope.names.items()]
        promoted = {name for name, value in named if value in after and value.kind not in TENSORS}
        rewrites = list(_as_tuples(frame, promoted))
        if any(map(may_lack_batch_size, values)):
            tensors = promoted | {name for name, value in named if value.kind in TENSORS}
            dtypes = (after[value].now.dtype for value in values if value in after)
            rewrites += _counts(frame, tensors, next((each for each in dtypes if each in FLOATS), "float32"))
        yield from ((values[0], rewrite) for rewrite in rewrites)


def _own_nodes(frame: Frame) -> Iterator[ast.AST]:
    """The code of a frame's function, without that of the functions and classes inside it."""
    pending = list(ast.iter_child_nodes(definition_of(frame)))
    for node in pending:
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def _as_tuples(frame: Frame, promoted: set[str]) -> Iterator[Rewrite]:
    """A `TensorShape` cannot be set, written as JSON, or added to a tuple that holds -1."""
    for node in _own_nodes(frame) if promoted else ():
        match node:
            case ast.Attribute(ast.Name(name), "shape" | "dtype", ast.Store()) if name in promoted:
                raise NoRepair(f"line {node.lineno} sets the {node.attr} of an array that would be a tensor")
            case ast.Attribute(ast.Name(name), "shape") if name in promoted and _needs_tuple(frame, node):
                yield Rewrite([Wrap(node, "tuple({it})")])


def _needs_tuple(frame: Frame, shape: ast.expr, depth: int = 0) -> bool:
    for use in _uses(frame, shape):
        match frame.module.parents[use]:
            case ast.BinOp() | ast.Dict() | ast.Call(ast.Attribute(attr="dump" | "dumps" | "append")):
                return True
            case ast.Subscript(slice=ast.Slice()) as part if depth < 3:
                if _needs_tuple(frame, part, depth + 1):
                    return True
    return False


def _counts(frame: Frame, tensors: set[str], dtype: str) -> Iterator[Rewrite]:
    """Where the size of a batch is left open, it must be read from the tensor when it runs."""
    for node in (each for each in _own_nodes(frame) if isinstance(each, ast.expr)):
        parent = frame.module.parents[node]
        template, size = "{}", None
        match node, parent:
            case ast.Call(ast.Name("len"), [ast.Name() as x]), _:
                count, fixed = "tf.shape({x})[0]", "{x}.shape[0]"
            case ast.Subscript(ast.Attribute(ast.Name() as x, "shape"), ast.Constant(0)), _:
                count, fixed = "tf.shape({x})[0]", "{x}.shape[0]"
            case ast.Attribute(ast.Name() as x, "size"), _:
                count, fixed = "tf.size({x})", "{x}.shape.num_elements()"
            case ast.Attribute(ast.Name() as x, "shape"), ast.Assign([ast.Tuple([ast.Name() as size, *_])]):
                count, fixed = "tf.shape({x})[0]", "{x}.shape"
                template = "({}, *{{x}}.shape[1:])"
            case ast.Attribute(ast.Name() as x, "shape"), ast.Call() | ast.keyword() if _makes_array(
                frame, node
            ):
                count, fixed = "tf.shape({x})", "{x}.shape"
            case _:
                continue
        uses = _readings(frame, size) if size else _uses(frame, node)
        roles = {_role(frame, use) for use in uses} if x.id in tensors else set()
        if roles == {"number"}:
            yield Rewrite([Replace(node, template.format(f"tf.cast({count}, tf.{dtype})"), {"x": x})])
        elif roles == {"shape"}:
            yield Rewrite([Replace(node, template.format(count), {"x": x})])
        elif roles:
            yield Rewrite([Replace(node, fixed, {"x": x})], guess=FIXED_BATCH)


def _makes_array(frame: Frame, shape: ast.AST) -> bool:
    """Whether a whole shape is the argument of a call that needs every size."""
    call = next(node for node in frame.module.ancestors(shape) if isinstance(node, ast.Call))
    return isinstance(call.func, ast.Attribute) and call.func.attr != "format"


def _uses(frame: Frame, code: ast.expr) -> list[ast.expr]:
    """An expression, or every reading of the name that it is assigned to."""
    match frame.module.parents[code]:
        case ast.Assign([ast.Name() as target]):
            return _readings(frame, target)
    return [code]


def _readings(frame: Frame, target: ast.Name) -> list[ast.expr]:
    names = (node for node in _own_nodes(frame) if isinstance(node, ast.Name))
    return [name for name in names if name.id == target.id and name is not target]


def _role(frame: Frame, code: ast.expr) -> str:
    """Whether a count is a "number" that divides or scales, part of a new "shape", or anything "else"."""
    for holder in frame.module.ancestors(code):
        match holder:
            case ast.BinOp(op=ast.Div()) | ast.AugAssign(op=ast.Div() | ast.Mult()):
                return "number"
            case ast.Call(ast.Attribute(attr="reshape")):
                return "shape"
            case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult()) | ast.Tuple() | ast.List():
                pass
            case _:
                break
    return "else"
