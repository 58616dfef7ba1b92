"""One call of `gradient`, `jacobian` or `batch_jacobian`, in the user's own names."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .graph import Node, Recording
from .makers import serial
from .patches import internal
from .places import calls_at
from .recorder import Recorder
from .stacks import Stack, capture, user_frames
from .syntax import callee_name

_PENDING = object()
_PARAMETERS = ("target", "sources", "output_gradients", "unconnected_gradients")
_TRAINERS = ("fit", "train_on_batch", "train_step", "minimize")


class SourceGradient(NamedTuple):
    """`answer` says what its gradient is: "none", "zero", "some", or "traced" if it has no value yet."""

    value: Any
    node: Node
    answer: str
    name: str


class GradientCall:
    """The arguments and the result of a call. Its other attributes are set by `read`."""

    def __init__(
        self, recorder: Recorder, tape: Any, method: str, args: Any, kwargs: dict[str, Any], frame: FrameType
    ) -> None:
        self.recorder = recorder
        self.tape = tape
        self.method = method
        self.frame = frame
        self.arguments = {**dict(zip(_PARAMETERS, args)), **kwargs}
        self.result: Any = _PENDING
        self.raised: Exception | None = None
        self.stack = Stack()
        self.targets: list[Node] = []
        self.sources: list[SourceGradient] = []

    @property
    def finished(self) -> bool:
        """Whether the call has returned."""
        return self.result is not _PENDING

    def read(self) -> bool:
        """Find the nodes of the arguments and give the results theirs. False if there is nothing to judge."""
        flatten, recorder = internal("util.nest:flatten"), self.recorder
        self.stack = capture(self.frame)
        targets = [each for each in flatten(self.arguments.get("target")) if each is not None]
        values = flatten(self.arguments.get("sources", self.arguments.get("source")))
        gradients = flatten(self.result) if self.finished else [None] * len(values)
        composite = internal("framework.composite_tensor:CompositeTensor")
        self.targets = [
            recorder.node(part, self.frame, self.stack)
            for target in targets
            for part in ([target] if recorder.root(target) else flatten(target, expand_composites=True))
        ]
        self.sources = [
            SourceGradient(value, recorder.root(value) or recorder.node(value), _answer(gradient), name)
            for value, gradient, name in zip(values, gradients, self.names_of(values))
            if recorder.root(value) or not isinstance(value, composite)
        ]
        if self.finished:
            parts = flatten(self.result, expand_composites=True)
            for node in recorder.derive("gradient", parts, self.targets, self.stack):
                node.spent = True
        # A call that raises says something of the graph only if it was refused one of these.
        is_misused = not all(map(recorder.root, targets)) or not all(map(recorder.root, values))
        is_of_use = self.finished or is_misused or isinstance(self.raised, LookupError)
        return bool(is_of_use and self.stack.frames and self.targets and (self.sources or not values))

    @property
    def all_zero(self) -> bool:
        """Whether every gradient is None or holds only zeros."""
        return all(source.answer in ("none", "zero") for source in self.sources)

    @cached_property
    def _spelling(self) -> dict[str, Any]:
        calls = [call for call in calls_at(self.stack.frames[0]) if callee_name(call) == self.method]
        if len(calls) != 1:
            calls = [call for call in calls_at(self.stack.frames[0]) if callee_name(call) in _TRAINERS]
            return {"call": calls[0].func} if calls else {}
        parts = dict(zip(("target", "sources"), calls[0].args), call=calls[0].func)
        return {**parts, **{keyword.arg: keyword.value for keyword in calls[0].keywords if keyword.arg}}

    def wording(self) -> dict[str, Any]:
        """How the call spells what it calls, its target and its sources, and whether it asks for zeros."""
        roles = {"asker": "call", "target_name": "target", "sources_name": "sources"}
        unconnected = self.arguments.get("unconnected_gradients")
        return {
            **{key: _text(self._spelling.get(role)) for key, role in roles.items()},
            "gives_zeros": getattr(unconnected, "value", unconnected) == "zero",
        }

    def facts_of(self, source: SourceGradient) -> dict[str, Any]:
        """What a source is, as JSON values."""
        value, handle = source.value, self.recorder.handle_of(source.value)
        is_tensor = handle is not None or self.recorder.is_tensor(value)
        return {
            "name": source.name,
            "answer": source.answer,
            "variable": None if handle is None else serial(handle),
            "trainable": bool(getattr(value, "trainable", False)),
            # Keras 3 has only the name of a dtype.
            "dtype": str(getattr(value.dtype, "name", value.dtype)) if is_tensor else "",
            "type": "" if is_tensor else type(value).__name__,
        }

    def names_of(self, sources: list[Any]) -> list[str]:
        """The best name of each of all the sources."""
        whole = self._spelling.get("sources")
        listed = getattr(whole, "elts", [whole])
        if len(listed) != len(sources) or any(isinstance(each, ast.Starred) for each in listed):
            listed = [None] * len(sources)
        pairs = enumerate(zip(self.variable_names(sources), listed))
        return [name or _text(code) or f"source {position}" for position, (name, code) in pairs]

    def held(self, recording: Recording) -> dict[Node, str]:
        """The tensors made since a tape opened that the user's code still holds, but for gradients."""
        names: dict[Node, str] = {}
        for name, value in self.named_values():
            if (node := self.recorder.known(value)) and node.time > recording.opened and not node.spent:
                names.setdefault(node, name)
        return names

    def variable_names(self, values: Iterable[Any]) -> list[str]:
        """The best name of each variable or tensor, or "" for one that has none."""
        near, far = self._known_names
        names = []
        for value in values:
            name = near.get(id(value), "")
            if self.recorder.handle_of(value) is not None:
                own = getattr(value, "path", None) or value.name.removesuffix(":0")
                name = own if "/" in own or (not name and own != "Variable") else name
            names.append(name or far.get(id(value), ""))
        return names

    @cached_property
    def _known_names(self) -> list[dict[int, str]]:
        found = (reversed(list(self.named_values(depth))) for depth in (0, 2))
        return [{id(value): name for name, value in pairs} for pairs in found]

    def named_values(self, depth: int = 2) -> Iterator[tuple[str, Any]]:
        """What the user's running functions hold, with a way to spell each."""
        for frame in user_frames(self.frame):
            names = [(name, value) for name, value in frame.f_locals.items() if not name.startswith("_")]
            yield from names
            for _ in range(depth):
                names = [member for name, value in names for member in _members(name, value)]
                yield from names


def _members(name: str, value: Any) -> list[tuple[str, Any]]:
    if name == "self" and hasattr(value, "__dict__"):
        return [(f"self.{key}", item) for key, item in vars(value).items() if not key.startswith("_")]
    if type(value) in (list, tuple):
        return [(f"{name}[{index}]", item) for index, item in enumerate(value[: limits.NAMED_ITEMS])]
    if type(value) is dict and len(value) <= limits.NAMED_ITEMS:
        return [(f"{name}[{key!r}]", item) for key, item in value.items() if isinstance(key, str)]
    return []


def _text(code: ast.expr | None) -> str:
    text = "" if code is None else ast.unparse(code)
    return text if len(text) <= limits.QUOTED_CHARACTERS else ""


def _answer(gradient: Any) -> str:
    part = getattr(gradient, "values", gradient)
    if isinstance(part, internal("framework.ops:EagerTensor")):
        return "some" if np.any(part.numpy()) else "zero"
    return "none" if gradient is None else "traced"
