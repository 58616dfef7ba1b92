"""Helpers that the gradient's path shares with other callers, who must keep what they had."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tapefix.flow import containers
from tapefix.flow.objects import Deferred, Function, Package
from tapefix.flow.state import Frame
from tapefix.flow.values import HOST, Kind, Op, Value
from tapefix.mapping.operands import Effect
from tapefix.project import Module, Project, scopes
from tapefix.repair.changes import Change, ImportAlso, Replace, Twin
from tapefix.repair.retyping import Retyping
from tapefix.repair.scene import Scene, place_of

_MOST_FILES = 40


@dataclass
class Sharing:
    """Which calls belong to the path, and which functions get a twin for it."""

    scene: Scene
    project: Project
    twinned: dict[ast.AST, Function] = field(default_factory=dict)
    guesses: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._on_path = {
            frame for value in self.scene.path | self.scene.seeds for frame in value.frame.chain()
        }
        self._sites = {frame.site for frame in self._on_path}
        tapes = {tape for value in self.scene.path for tape in value.context.recording}
        around = (frame for tape in tapes for frame in (tape.block_frame or tape.frame).chain())
        self._outer = {frame.function.definition for frame in around if frame.function}
        self._helpers = {
            frame.function.definition: frame.function
            for frame in self._on_path
            if frame.function and frame.function.definition not in self._outer
        }
        self._frames: dict[ast.AST, list[Frame]] = {}
        for graph in self.scene.stage.graphs:
            for frame in graph.frames:
                if frame.function and frame.function.definition in self._helpers:
                    self._frames.setdefault(frame.function.definition, []).append(frame)

    def is_ours(self, frame: Frame) -> bool:
        """Whether a call is made by the path's own code, or is of no helper of the path at all."""
        if frame in self._on_path or frame.function is None or frame.function.definition not in self._helpers:
            return True
        return frame.site in self._sites and frame.caller is not None and self.is_ours(frame.caller)

    def takes_part(self, frame: Frame) -> bool:
        """Whether a call runs the rewritten code."""
        return frame.function is None or frame.function.definition not in self.twinned or self.is_ours(frame)

    def decide(self, trial: Retyping) -> None:
        """Choose the twins, given the rewrites that the path's own calls need."""
        edited = [
            value
            for value, rewrite in trial.rewrites.values()
            if rewrite.changes and self.scene.on_path(value)
        ]
        affected = {
            frame.function.definition for value in edited for frame in value.frame.chain() if frame.function
        }
        wanted, unseen = [], []
        for definition, function in self._helpers.items():
            if definition not in affected:
                continue
            below = [
                value
                for value in edited
                if any(f.function and f.function.definition is definition for f in value.frame.chain())
            ]
            others = [frame for frame in self._frames[definition] if not self.is_ours(frame)]
            strangers = not self._is_sealed(trial, definition, below) and any(self._unseen_callers(function))
            if strangers or not all(self._is_indifferent(trial, frame, below) for frame in others):
                wanted.append(definition)
            unseen += [function] if strangers else []
        twins = self._closure(wanted, affected)
        if all(self._can_twin(self._helpers[definition]) for definition in twins):
            self.twinned = {definition: self._helpers[definition] for definition in twins}
        else:
            self.guesses += [
                f"that the other callers of `{function.name}` can take a tensor" for function in unseen
            ]

    def _closure(self, wanted: list[ast.AST], affected: set[ast.AST]) -> list[ast.AST]:  # type: ignore[type-arg]
        """With a twin's callees, and those of its callers that would hand it to others."""
        twins = list(wanted)
        for definition in twins:
            for frame in self._on_path:
                own = frame.function.definition if frame.function else None
                caller = frame.caller.function.definition if frame.caller and frame.caller.function else None
                if caller is definition and own in affected and own in self._helpers and own not in twins:
                    twins.append(own)
                shared = caller in self._helpers and not all(map(self.is_ours, self._frames[caller]))
                if own is definition and shared and caller not in twins and caller is not None:
                    twins.append(caller)
        return twins

    def _is_sealed(self, trial: Retyping, definition: ast.AST, edited: list[Value]) -> bool:
        """Whether a function takes and returns what it did, whoever calls it."""
        frames = [frame for frame in self._frames[definition] if frame in self._on_path]
        returned = (leaf for frame in frames for value in frame.returned for leaf in containers.leaves(value))
        if any(leaf in trial.after and leaf.kind is not Kind.TENSOR for leaf in returned):
            return False
        entering = (edge.value for value in edited for edge in value.edges if edge.effect is Effect.CUT)
        return all(_is_always_tensor(value, frames) for value in entering)

    def _is_indifferent(self, trial: Retyping, frame: Frame, edited: list[Value]) -> bool:
        """Whether another call of a helper gives the same, or as good, once the helper is rewritten."""
        theirs = [
            (value, other)
            for value in edited
            for other in self.scene.stage.at[place_of(value)]
            if frame in other.frame.chain()
        ]
        assert frame.function is not None
        if any(
            other in self.scene.kept
            or other.context.recording
            and other not in self.scene.feeding
            and _has_history(other)
            for _, other in theirs
        ):
            return False
        fitting = all(
            mine.value.dtype == yours.value.dtype is not None
            or yours.value.kind is Kind.TENSOR
            or yours.value.op is Op.MODEL
            for value, other in theirs
            for mine, yours in zip(value.edges, other.edges, strict=False)
            if mine.effect is Effect.CUT
        )
        feeds = bool(theirs) and all(other in self.scene.feeding for _, other in theirs)
        returned = (leaf for value in frame.returned for leaf in containers.leaves(value))
        return fitting and (
            feeds or not any(leaf.kind in HOST or leaf.kind is Kind.UNKNOWN for leaf in returned)
        )

    def _unseen_callers(self, function: Function) -> Iterator[ast.AST]:
        """The mentions of a function in the project that interpretation did not come by."""
        name, home = function.name, function.scope.module
        if name in ("call", "lambda") or name.startswith("__"):
            return
        frames = self._frames[function.definition]
        seen = {frame.site.func for frame in frames if isinstance(frame.site, ast.Call)}
        indirect = any(not _calls_by_name(frame, name) for frame in frames)
        word = re.compile(rf"\b{re.escape(name)}\b")
        for path in self.project.mentioning(name, home.path)[:_MOST_FILES]:
            data = self.project.workspace.data(path)
            namesake = path != home.path and f"def {name}(".encode() in data
            module = None if namesake else self.project.module(path)
            for row in dict.fromkeys(module.rows(word)) if module else ():
                assert module is not None
                for statement in module.statements_at(row)[-1:]:
                    calls = {node.func for node in ast.walk(statement) if isinstance(node, ast.Call)}
                    for node in ast.walk(statement):
                        named = scopes.last_name(node) == name and getattr(node, "lineno", 0) <= row
                        if named and node not in seen and (node in calls or not indirect):
                            yield node

    def _can_twin(self, function: Function) -> bool:
        if (
            not isinstance(function.definition, ast.FunctionDef)
            or function.name.startswith("__")
            or function.name == "call"
        ):
            return False
        ours = [frame for frame in self._frames[function.definition] if self.is_ours(frame)]
        sites = {frame.site for frame in ours}
        rivals = (frame for graph in self.scene.stage.graphs for frame in graph.frames if frame.site in sites)
        if any(frame.function and frame.function.definition is not function.definition for frame in rivals):
            return False
        return all(
            _calls_by_name(frame, function.name) and _reaches_twin(frame) is not False for frame in ours
        )

    def changes(self) -> Iterator[tuple[Module, Change]]:
        """The twins, and the calls and imports that lead to them."""
        for definition, function in self.twinned.items():
            assert isinstance(definition, ast.FunctionDef)
            name = function.scope.module.free_name(f"{function.name}_tf")
            yield function.scope.module, Twin(definition, name)
            for frame in filter(self.is_ours, self._frames[definition]):
                assert frame.caller is not None and isinstance(frame.site, ast.Call)
                callee, module = frame.site.func, frame.caller.module
                if isinstance(callee, ast.Attribute):
                    yield module, Replace(callee, f"{{owner}}.{name}", {"owner": callee.value})
                else:
                    yield module, Replace(callee, name)
                if isinstance(statement := _reaches_twin(frame), ast.ImportFrom):
                    yield module, ImportAlso(statement, name)


def _has_history(value: Value) -> bool:
    return any(edge.effect is Effect.CUT and edge.value.context.recording for edge in value.edges)


def _is_always_tensor(value: Value, frames: list[Frame]) -> bool:
    """Whether TensorFlow made a value inside one of some calls, so that it is a tensor for any caller."""
    inside = any(frame in frames for frame in value.frame.chain())
    if not inside or value.op in (Op.OPERATOR, Op.INDEX, Op.ELEMENT, Op.PACK):
        return inside and any(_is_always_tensor(edge.value, frames) for edge in value.edges)
    return value.kind is Kind.TENSOR or "forward" in value.tags


def _calls_by_name(frame: Frame, name: str) -> bool:
    return isinstance(frame.site, ast.Call) and scopes.last_name(frame.site.func) == name


def _reaches_twin(frame: Frame) -> ast.ImportFrom | bool:
    """Whether a call could name a twin beside its function, or the import that would have to bring it."""
    assert frame.function is not None and frame.caller is not None and isinstance(frame.site, ast.Call)
    callee, home, caller = frame.site.func, frame.function.scope.module, frame.caller
    if frame.function.cls is not None:
        return isinstance(callee, ast.Attribute)
    name = scopes.last_name(callee.value if isinstance(callee, ast.Attribute) else callee)
    bound = (
        caller.scope.names.get(name)
        or caller.scope.top.names.get(name)
        or frame.function.scope.names.get(name)
    )
    if not isinstance(bound, Deferred):
        return False
    if isinstance(callee, ast.Attribute):
        return isinstance(bound.made, Package) and bound.made.path == home.path
    if caller.module is home:
        return bound.node is frame.function.definition
    direct = (
        isinstance(bound.node, ast.ImportFrom)
        and (bound.node.module or "").rpartition(".")[2] == home.path.stem
    )
    return bound.node if isinstance(bound.node, ast.ImportFrom) and direct else False
