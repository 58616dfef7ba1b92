"""Functions that were never followed, but that read a global or an attribute which has become a tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.flow.values import HOST, Kind, Op, Value
from tapefix.project import Module
from tapefix.repair.changes import Change, Wrap
from tapefix.repair.retyped import NoRepair, Retyped
from tapefix.repair.scene import FunctionCode, Scene, definition_of, names_bound_in


def conversions(scene: Scene, after: Mapping[Value, Retyped]) -> Iterator[tuple[Module, Change]]:
    """The changes that give such readers what they had, whenever they may be called."""
    promoted = {value for value in after if value.kind in HOST}
    for frame in {value.frame for value in promoted} | scene.frames:
        bound = ((name, value.origin.changed or value) for name, value in frame.scope.names.items())
        names = {name: value for name, value in bound if value in promoted}
        for function in _unseen(scene, frame.module, definition_of(frame)) if names else ():
            own = names_bound_in(function)
            for node in ast.walk(function):
                if isinstance(node, ast.Name) and node.id in names.keys() - own:
                    yield from _read(frame.module, node, names[node.id])
    for held in promoted:
        owner = held.frame.function.cls if held.frame.function else None
        if held.op is Op.HOLD and held.name.startswith(".") and owner is not None:
            for method in _unseen(scene, held.frame.module, owner.definition):
                # An operator's other parameter is nearly always of the same class.
                peers = method.args.args[1:2] if getattr(method, "name", "").startswith("__") else []
                spellings = {f"self{held.name}", *(each.arg + held.name for each in peers)}
                for node in ast.walk(method):
                    if isinstance(node, ast.Attribute) and ast.unparse(node) in spellings:
                        yield from _read(held.frame.module, node, held)


def _unseen(scene: Scene, module: Module, holder: ast.AST) -> Iterator[FunctionCode]:
    """The outermost functions inside some code that no frame ran."""
    for function in scene.stage.unseen_functions(module):
        if holder in module.ancestors(function):
            yield function


def _read(module: Module, code: ast.Name | ast.Attribute, value: Value) -> Iterator[tuple[Module, Change]]:
    parent = module.parents[code]
    if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store) and parent.value is code:
        raise NoRepair(
            f"line {code.lineno} changes its result in place, which a tensor does not allow", value
        )
    compared = isinstance(parent, ast.Compare) and not isinstance(module.parents[parent], ast.Attribute)
    harmless = compared or getattr(parent, "attr", "") in ("shape", "ndim")
    if isinstance(code.ctx, ast.Load) and not harmless and not isinstance(parent, ast.FormattedValue):
        # Either form also takes what the name held before, even None.
        template = "np.asarray({it}).item()" if value.kind is Kind.NUMBER else "np.asarray({it})[()]"
        yield module, Wrap(
            code, "np.asarray({it})" if value.rank and isinstance(parent, ast.Attribute) else template
        )
