"""One cast for an array that a call is given twice, as a quadratic form's vector is."""

from __future__ import annotations

import ast
import re

from tapefix.graph.values import Kind, Value
from tapefix.repair.changes import Change, Insert, Replace

_CAST = re.compile(r"tf\.cast\(\{(\w+)\}, (tf\.\w+|\{\w+\}\.dtype)\)")


def with_one_cast(call: Value, change: Replace) -> list[Change]:
    """A call's change, with a statement before it for a cast that it would otherwise repeat."""
    module, holes = call.frame.module, change.holes
    statement = module.parents[call.node]
    arrays = {edge.expr for edge in call.edges if edge.value.kind is Kind.ARRAY}
    if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Return)) or not all(
        isinstance(code, (ast.Name, ast.Constant)) for code in holes.values()
    ):
        return [change]
    casts = [each for each in _CAST.finditer(change.template) if holes[each[1]] in arrays]
    if len(casts) < 2 or len({(ast.unparse(holes[each[1]]), each[2]) for each in casts}) > 1:
        return [change]
    name, template = module.free_name(f"{ast.unparse(holes[casts[0][1]])}_tensor"), change.template
    for each in casts:
        template = template.replace(each[0], name)
    return [Insert(statement, f"{name} = {casts[0][0]}", holes=holes), Replace(change.node, template, holes)]
