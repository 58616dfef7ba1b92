"""Helpers that the gradient's path shares with other callers, who must keep what they had."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.frames import Frame
from tapefix.graph.objects import Function
from tapefix.graph.values import HOST, Kind, Op, Value
from tapefix.interpreter import containers
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.project import Module, Project
from tapefix.repair import twins, unseen_readers
from tapefix.repair.changes import Change
from tapefix.repair.graph_index import definition_of, grouped, place_of
from tapefix.repair.retyping import Retyping
from tapefix.repair.subgraph import Subgraph

_Pairs = list[tuple[Value, Value]]


class Sharing:
    """Which calls belong to the path, and which functions get a twin for it."""

    def __init__(self, subgraph: Subgraph, project: Project) -> None:
        self.subgraph, self.project = subgraph, project
        self.changes: list[tuple[Module, Change]] = []
        self.guesses: list[str] = []
        self._twinned: set[ast.AST] = set()
        self._sites = {frame.site for frame in subgraph.frames}
        tapes = {tape for value in subgraph.path for tape in value.context.recording}
        around = {
            definition_of(frame) for tape in tapes for frame in (tape.block_frame or tape.frame).chain()
        }
        functions = sorted(
            filter(None, {frame.function for frame in subgraph.frames}), key=lambda each: each.id
        )
        self._helpers: dict[ast.AST, Function] = {
            function.definition: function for function in functions if function.definition not in around
        }

    def is_ours(self, frame: Frame) -> bool:
        """Whether a call is made by the path's own code, or is of no helper of the path at all."""
        if frame in self.subgraph.frames or definition_of(frame) not in self._helpers:
            return True
        return frame.site in self._sites and frame.caller is not None and self.is_ours(frame.caller)

    def takes_part(self, frame: Frame) -> bool:
        """Whether a call runs the rewritten code."""
        return definition_of(frame) not in self._twinned or self.is_ours(frame)

    def _calls(self, definition: ast.AST) -> list[Frame]:
        return self.subgraph.index.frames_of[definition]

    def decide(self, trial: Retyping, shares: bool) -> None:
        """Choose the twins, given the rewrites that the path's own calls need.

        With `shares`, a helper is rewritten in place if that suits its other calls.
        """
        self.changes, self.guesses, self._twinned = [], [], set()
        edited = [value for value, rewrite in trial.rewrites.values() if rewrite.changes]
        below: dict[ast.AST, list[Value]] = {}
        for value in filter(self.subgraph.on_path, edited):
            for definition in {definition_of(frame) for frame in value.frame.chain()} & self._helpers.keys():
                below.setdefault(definition, []).append(value)
        wanted, with_strangers = [], []
        for definition in filter(below.__contains__, self._helpers):
            function, calls = self._helpers[definition], self._calls(definition)
            sealed = self._is_sealed(trial, definition, below[definition])
            if not sealed and (
                any(twins.unseen_mentions(self.project, function, calls))
                or unseen_readers.is_found_by_name(self.subgraph.index, self.project, function)
            ):
                with_strangers.append(function)
                wanted.append(definition)
            elif self._is_shared(definition) and not (
                shares and self._suits_other_calls(definition, below[definition])
            ):
                wanted.append(definition)
        chosen = self._closure(wanted, set(below))
        made = [self._twin(definition) for definition in chosen]
        if None in made:
            self.guesses += [
                f"that the other callers of `{f.name}` can take a tensor" for f in with_strangers
            ]
        else:
            self._twinned = set(chosen)
            self.changes += [change for changes in made for change in changes or ()]

    def _twin(self, definition: ast.AST) -> list[tuple[Module, Change]] | None:
        calls = grouped(self._calls(definition), self.is_ours)
        return twins.twin(self.subgraph.index, self._helpers[definition], calls[True], calls.get(False, []))

    def _closure(self, wanted: list[ast.AST], affected: set[ast.AST]) -> list[ast.AST]:
        """With a twin's callees, and those of its callers that would hand it to others."""
        links = {
            (definition_of(frame.caller), definition_of(frame))
            for frame in self.subgraph.frames
            if frame.caller is not None and definition_of(frame) in affected
        }
        chosen = list(wanted)
        for definition in chosen:
            callees = {callee for caller, callee in links if caller is definition}
            callers = {caller for caller, callee in links if callee is definition and self._is_shared(caller)}
            chosen += [each for each in self._helpers if each in callees | callers and each not in chosen]
        return chosen

    def _is_shared(self, definition: ast.AST) -> bool:
        return definition in self._helpers and not all(map(self.is_ours, self._calls(definition)))

    def _is_sealed(self, trial: Retyping, definition: ast.AST, edited: list[Value]) -> bool:
        """Whether a function takes and returns what it did, whoever calls it."""
        frames = self.subgraph.frames.intersection(self._calls(definition))
        if any(leaf in trial.after and leaf.kind is not Kind.TENSOR for f in frames for leaf in _returned(f)):
            return False
        entering = (edge.value for value in edited for edge in value.edges if edge.effect is Effect.CUT)
        return all(_is_always_tensor(value, frames) for value in entering)

    def _suits_other_calls(self, definition: ast.AST, edited: list[Value]) -> bool:
        """Whether every other call of a helper gives the same, or as good, once the helper is rewritten."""
        theirs: dict[Frame, _Pairs] = {f: [] for f in self._calls(definition) if not self.is_ours(f)}
        for mine in edited if theirs else ():
            for other in self.subgraph.index.at[place_of(mine)]:
                for frame in filter(theirs.__contains__, other.frame.chain()):
                    theirs[frame].append((mine, other))
        return all(self._is_indifferent(frame, pairs) for frame, pairs in theirs.items())

    def _is_indifferent(self, frame: Frame, pairs: _Pairs) -> bool:
        feeding = self.subgraph.feeding
        others = [other for _, other in pairs]
        if any(
            other in self.subgraph.kept or (other not in feeding and _detaches(other)) for other in others
        ):
            return False
        feeds = bool(others) and feeding.issuperset(others)
        arrays = (leaf for leaf in _returned(frame) if leaf.kind in (*HOST, Kind.UNKNOWN))
        gives_tensors = all(map(self.subgraph.is_wanted_as_tensor, arrays))
        return (feeds or gives_tensors) and all(_takes_alike(mine, other) for mine, other in pairs)


def _returned(frame: Frame) -> Iterator[Value]:
    return (leaf for value in frame.returned for leaf in containers.leaves(value))


def _takes_alike(mine: Value, other: Value) -> bool:
    """Whether the form that one evaluation of a step needs also takes the operands of another."""
    operands = (
        (a.value, b.value) for a, b in zip(mine.edges, other.edges, strict=False) if a.effect is Effect.CUT
    )
    return all(
        a.dtype == b.dtype is not None or b.kind is Kind.TENSOR or b.op is Op.MODEL for a, b in operands
    )


def _detaches(value: Value) -> bool:
    """Whether a step cuts what a tape has recorded, which that tape may rely on."""
    recorded = any(edge.effect is Effect.CUT and edge.value.context.recording for edge in value.edges)
    return recorded and bool(value.context.recording)


def _is_always_tensor(value: Value, frames: set[Frame]) -> bool:
    """Whether TensorFlow made a value inside one of some calls, so that it is a tensor for any caller."""
    if frames.isdisjoint(value.frame.chain()):
        return False
    if value.op in (Op.OPERATOR, Op.INDEX, Op.ELEMENT, Op.PACK):
        return any(_is_always_tensor(edge.value, frames) for edge in value.edges)
    return value.kind is Kind.TENSOR or Tag.FORWARD in value.tags
