"""Questions about a former array's shape, to which a tensor gives another kind of answer."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping

from tapefix import limits
from tapefix.graph.frames import Frame
from tapefix.graph.values import TENSORS, Op, Value
from tapefix.project import scopes
from tapefix.repair.changes import Wrap
from tapefix.repair.graph_index import definition_of, grouped
from tapefix.repair.retyped import NoRepair, Retyped, Rewrite
from tapefix.repair.subgraph import Subgraph


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """A `TensorShape` cannot be set, written as JSON, or added to a tuple that holds -1."""
    users = (value for value in subgraph.values if any(edge.value in after for edge in value.edges))
    for frame, values in grouped((*users, *subgraph.seeds), lambda value: value.frame).items():
        named = names_read(frame, values)
        promoted = {name for name, value in named if value in after and value.kind not in TENSORS}
        for node in own_nodes(frame) if promoted else ():
            match node:
                case ast.Attribute(ast.Name(name), "shape" | "dtype", ast.Store()) if name in promoted:
                    raise NoRepair(f"line {node.lineno} sets the {node.attr} of what would be a tensor")
                case ast.Attribute(ast.Name(name), "shape") if name in promoted and _needs_tuple(frame, node):
                    yield values[0], Rewrite([Wrap(node, "tuple({it})")])


def _needs_tuple(frame: Frame, shape: ast.expr, depth: int = 0) -> bool:
    for use in uses_of(frame, shape):
        match frame.module.parents[use]:
            case ast.BinOp() | ast.Dict() | ast.Call(ast.Attribute(attr="dump" | "dumps" | "append")):
                return True
            case ast.Subscript(slice=ast.Slice()) as part if depth < limits.SLICED_SHAPES:
                if _needs_tuple(frame, part, depth + 1):
                    return True
    return False


def names_read(frame: Frame, steps: Iterable[Value]) -> Iterator[tuple[str, Value]]:
    """What each name held when some of a frame's steps read it, and at the frame's end."""
    edges = (edge for step in steps for edge in step.edges if edge.value.op is not Op.PACK)
    yield from ((edge.expr.id, edge.value) for edge in edges if isinstance(edge.expr, ast.Name))
    yield from ((str(name), value) for name, value in frame.scope.names.items())


def own_nodes(frame: Frame) -> Iterator[ast.AST]:
    """The code of a frame's function, without that of the functions and classes inside it."""
    pending = list(ast.iter_child_nodes(definition_of(frame)))
    for node in pending:
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def uses_of(frame: Frame, code: ast.expr) -> list[ast.expr]:
    """An expression, or every reading of the name that it is assigned to."""
    target = scopes.assignee(frame.module.parents[code])
    return readings(frame, target.id) if isinstance(target, ast.Name) else [code]


def readings(frame: Frame, name: str) -> list[ast.expr]:
    """Every place where a frame's own code reads a name."""
    names = (node for node in own_nodes(frame) if isinstance(node, ast.Name))
    return [node for node in names if node.id == name and isinstance(node.ctx, ast.Load)]
