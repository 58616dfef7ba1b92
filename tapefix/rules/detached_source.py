"""A source is a slice, a conversion or a new binding of the tensor that the target was computed from.

The tape looks for the very object that it is given. A slice or a copy is another tensor, on which the
target does not depend. After `w = w - rate * g`, `w` is no longer a variable.

```python
slope = tape.gradient(y, x[:, 0])
```

Use instead:

```python
slope = tape.gradient(y, x)[:, 0]
```

The repair is unsafe. It takes the gradient by the whole tensor, or updates the variable with `assign`.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.flow.graph import Source
from tapefix.flow.values import Kind, Op, Value
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, Remedy, note, target_of
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that only stand next to the path to the target."""
    query, target = judgement.query, target_of(judgement)
    for source in sources.distinct(judgement):
        value, name = source.value.origin, sources.named(judgement, source)
        harm, remedy = Harm.LOST, Remedy.REATTACH
        if sources.was_variable(judgement, source) and not sources.watches_of(query, value):
            message = f"{name} is no longer a variable after its first update, so later steps get no gradient"
            advice = f"Update {name} in place, with `assign` or `assign_sub`."
        elif not sources.feeds_target(judgement, value) and _is_copy_of_input(judgement, value):
            message = f"{name} is a slice or a copy of what {target} was computed from"
            advice = "Take the gradient by the tensor that the block used, and slice or convert the result."
        elif _is_rebound(judgement, source):
            message = f"{name} is bound again after it is watched, so this is the gradient by its new value"
            advice = "Give the new value another name."
            harm, remedy = Harm.PARTIAL, Remedy.NONE
        else:
            continue
        diagnosis = Diagnosis(
            "detached-source",
            "error" if harm is Harm.LOST else "warning",
            message,
            query.node,
            query.frame,
            judgement,
            harm,
            advice,
            "",
            remedy,
            source=source,
        )
        diagnosis.notes.append(note(value.frame, value.node, f"{name} is made here"))
        yield diagnosis


def _is_copy_of_input(judgement: Judgement, value: Value) -> bool:
    """Whether the target depends on what a source was merely sliced, reshaped or converted from."""
    paths = judgement.paths
    opaque = any(
        each.op is Op.OPAQUE and "forward" in each.tags and paths.recorded(each) for each in paths.nodes
    )
    # Code that was not followed may use a source that exists before the target does.
    if opaque and value.id < paths.target.id and value.op is not Op.DETACH:
        return False
    while value.edges and not value.tags.isdisjoint({"reshapes", "convert"}):
        operand = value.edges[0].value.origin
        same_dtype = value.name.endswith(".cast") and (
            value.dtype == operand.dtype or None in (value.dtype, operand.dtype)
        )
        maybe_itself = operand.kind is Kind.UNKNOWN and value.op is not Op.DETACH and not _is_sliced(value)
        if same_dtype or maybe_itself:
            return False
        if operand in paths.inputs:
            return True
        value = operand
    return False


def _is_sliced(value: Value) -> bool:
    """Whether an index has several parts, which a list would not take."""
    return isinstance(value.node, ast.Subscript) and isinstance(value.node.slice, ast.Tuple)


def _is_rebound(judgement: Judgement, source: Source) -> bool:
    value, query = source.value.origin, judgement.query
    if (
        not isinstance(source.expr, ast.Name)
        or value.op is not Op.OPERATOR
        or not judgement.paths.recorded(value)
    ):
        return False
    asked = {other.value.origin for each in judgement.graph.queries for other in each.sources or ()}
    return not sources.watches_of(query, value) and any(
        isinstance(watch.expr, ast.Name)
        and watch.expr.id == source.expr.id
        and watch.frame is query.frame
        and watch.value.origin not in asked
        and watch.value.origin in sources.history(value)
        for watch in query.tape.watched
    )
