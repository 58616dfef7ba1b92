"""The target does not depend on the source at all.

A typical case is Grad-CAM on a model with several heads, where the chosen layer lies on another
branch than the chosen output. Only `tapefix run` reports this: it says where the branches part, and
which outputs do depend on the source. Choose a layer and an output that belong together.

A check without running adds a note to its summary where it followed all the code behind a target and
saw no source in it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from tapefix import limits
from tapefix.findings import Related
from tapefix.graph.answers import Answered
from tapefix.graph.tapes import GradientSource
from tapefix.graph.values import Kind, Value
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, at_source, note, note_on, spelled, target_of
from tapefix.verdicts.judgement import Judgement
from tapefix.verdicts.measured.phrases import symptom

CODE = "disconnected"
_ADVICE = "Choose a target that is computed from the source, or a source that the target uses."
_ONE_PASS = (
    "Get both from one forward pass, with a model of two outputs: "
    "`keras.Model(model.inputs, [layer.output, model.output])`."
)
_Ways = dict[Value, Value | None]  # for each ancestor of a value, the next one on the way to it


def without_sources(judgement: Judgement, query: Answered) -> Iterator[Diagnosis]:
    """An empty list of sources, where the target does use a variable."""
    if used := _variables(_ways([query.target])):
        names = f"`{query.sources_code}`" if query.sources_code else "the list"
        message = f"`{query.asker or 'gradient'}` is given no source: {names} is empty"
        advice = "Read the weights after the model's first call, and see that it is trainable."
        diagnosis = at_source(judgement, GradientSource(query.target, None), CODE, message, help=advice)
        diagnosis.harm, diagnosis.outcome = Harm.PARTIAL, "has nothing to differentiate by"
        diagnosis.notes = [
            note_on(used[-1], f"{target_of(judgement)} does use a variable, which is made here")
        ]
        yield diagnosis


def unrelated(judgement: Judgement, query: Answered, sources: list[GradientSource]) -> Diagnosis:
    """Sources that are not among the target's ancestors: where the first one's branch parts from its."""
    source, target, ways = sources[0].value, target_of(judgement), _ways([query.target])
    outputs = _dependent_outputs(query, source)
    tip = outputs[0] if source.kind is Kind.VARIABLE and outputs else source
    detail, pointers = _fork(query, ways, tip, target)
    notes = pointers[:1]  # the others only point at a line, so are left out where it has a note
    asker = f"`{query.asker}`" if query.asker else "the tape"
    pronoun = "it" if len(sources) == 1 else "them"
    message = f"{asker} {symptom(query, sources)}: {target} does not depend on {pronoun}{detail}"
    advice = _ONE_PASS if _is_second_pass(query, ways, source) else _ADVICE
    diagnosis = at_source(judgement, sources[0], CODE, message, help=advice)
    diagnosis.label = "no path from the source"
    diagnosis.harm = Harm.PARTIAL if query.is_partly_answered else Harm.LOST
    if outputs:
        layers = (f" (layer `{query.layers[each]}`)" if each in query.layers else "" for each in outputs)
        names = ", ".join(f"`{query.held[each]}`{layer}" for each, layer in zip(outputs, layers, strict=True))
        notes.append(note_on(outputs[0], f"what does depend on the source: {names}"))
    elif use := query.last_uses.get(source):
        is_inside = use.id > query.tape.opened
        remark = "but the result does not reach the target" if is_inside else "before the tape opens"
        notes.append(note_on(use, f"the source is last used here, {remark}"))
    places = [(source, "the source is made here"), (query.target, "the target is made here")]
    for other in (
        _variables(ways)[-1:] if source.kind is Kind.VARIABLE and not query.is_partly_answered else ()
    ):
        places.append((ways[other] or other, f"{target} uses other variables, as here"))
        places.append((other, f"a variable that {target} does use is made here"))
    for value, remark in places:
        pointers += [note_on(value, remark), *_callers(query, value)]
    for pointer in pointers:
        if all(_line(pointer) != _line(each) for each in notes):
            notes.append(pointer)
    diagnosis.notes = notes
    return diagnosis


def _line(related: Related) -> object:
    return related.span.path, related.span.cell, related.span.start.row


def _callers(query: Answered, value: Value) -> Iterator[Related]:
    """The calls that led to a value, below those that led to the tape."""
    shared = set(query.tape.frame.chain())
    for frame in value.frame.chain():
        if frame not in shared and frame.caller and frame.site:
            yield note(frame.caller, frame.site, f"`{frame.name}` is called here")


def _ways(ends: Iterable[Value]) -> _Ways:
    ways: _Ways = dict.fromkeys(ends)
    for value in (found := list(ways)):
        fresh = {edge.value: value for edge in value.edges if edge.value not in ways}
        ways.update(fresh)
        found += fresh
    return ways


def _path(ways: _Ways, start: Value) -> list[Value]:
    path = [start]
    while (step := ways[path[-1]]) is not None:
        path.append(step)
    return path[1:]


def _variables(ways: _Ways) -> list[Value]:
    return sorted((value for value in ways if value.kind is Kind.VARIABLE), key=lambda value: value.id)


def _dependent_outputs(query: Answered, source: Value) -> list[Value]:
    """The last values computed from a source that the user's code still holds."""
    reached = {source}
    for value in sorted(_ways(query.held), key=lambda value: value.id):
        reached |= {value} if any(edge.value in reached for edge in value.edges) else set()
    dependent = [value for value in query.held if value in reached and value is not source]
    earlier = _ways(edge.value for value in dependent for edge in value.edges)
    last = sorted((value for value in dependent if value not in earlier), key=lambda value: value.id)
    return last[: limits.LISTED]


def _fork(query: Answered, ways: _Ways, tip: Value, target: str) -> tuple[str, list[Related]]:
    """The last value that both the target and `tip` were computed from, as more reason and its places."""
    back = _ways([tip])
    if tip.kind is not Kind.VARIABLE and query.target in back:
        return "; it is computed from the target, so the arguments may be the wrong way round", []
    shared = (
        each for each in back if each in ways and each.kind is not Kind.VARIABLE and each.dtype != "int"
    )
    fork = max(shared, key=lambda value: value.id, default=None)
    detail = ""
    if layer := fork and query.layers.get(fork):
        detail = f"; their branches part after layer `{layer}`"
    elif _is_second_pass(query, ways, tip):
        detail = f"; it comes from another call of layer `{query.layers[tip]}` than the target does"
    if fork is None:
        return detail, []
    ours, theirs = _path(back, fork), _path(ways, fork)
    message = f"the branches part {f'after layer `{layer}`' if layer else 'at this value'}: "
    message += f"{_route(query, ours)} leads to the source's side, {_route(query, theirs)} to {target}"
    sides = ((path[0], whose) for path, whose in ((ours, "source"), (theirs, "target")) if path)
    starts = [note_on(value, f"the {whose}'s branch starts here") for value, whose in sides]
    return detail, [note_on(ours[0] if ours and fork.node is query.node else fork, message), *starts]


def _is_second_pass(query: Answered, ways: _Ways, source: Value) -> bool:
    """Whether the target comes from another call of the layer that made a source."""
    layer = query.layers.get(source) if source.kind is not Kind.VARIABLE else None
    twins = (each for each in ways if query.layers.get(each) == layer and each.kind is Kind.TENSOR)
    return layer is not None and any(source.callee or each.node is source.node for each in twins)


def _route(query: Answered, path: list[Value]) -> str:
    layers = [f"`{each}`" for each in dict.fromkeys(filter(None, map(query.layers.get, path)))]
    if len(layers) > limits.LISTED + 1:
        layers[2:-1] = ["..."]
    return " -> ".join(layers) or (spelled(path[0]) if path else "nothing more")
