"""What the probe measured in one run, as typed values."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tapefix.findings import Position, Related, Span
from tapefix.graph.walks import reachable
from tapefix.project import Module, Project

Facts = Mapping[str, Any]
READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd"})
COPIES = frozenset({"Identity", "IdentityN", "Cast", "Reshape", "Squeeze", "ExpandDims", "StopGradient"})
HALF = ("float16", "bfloat16")

# What people call an operation, and the operator and the functions by which they write it.
_SPELLINGS: dict[str, tuple[str, type[ast.operator] | None, str]] = {
    "Sqrt": ("square root", None, "sqrt norm reduce_std std"),
    "Rsqrt": ("reciprocal square root", None, "rsqrt"),
    "Log": ("logarithm", None, "log"),
    "Exp": ("exponential", None, "exp"),
    "Pow": ("power", ast.Pow, "pow power"),
    "RealDiv": ("division", ast.Div, "divide truediv realdiv"),
    "Mul": ("product", ast.Mult, "multiply"),
    "AddV2": ("sum", ast.Add, "add"),
    "Sub": ("difference", ast.Sub, "subtract"),
    "MatMul": ("matrix product", ast.MatMult, "matmul"),
    "SelectV2": ("`where`", None, "where"),
    "Minimum": ("upper bound", None, "minimum clip_by_value clip"),
    "Maximum": ("lower bound", None, "maximum clip_by_value clip"),
    "Relu": ("ReLU", None, "relu"),
    "Softmax": ("softmax", None, "softmax"),
    "Sigmoid": ("sigmoid", None, "sigmoid"),
    "Tanh": ("tanh", None, "tanh"),
    "Cast": ("cast", None, "cast"),
    "Sum": ("sum", None, "reduce_sum sum"),
    "Acos": ("arccosine", None, "acos arccos"),
    "Asin": ("arcsine", None, "asin arcsin"),
    "Atan2": ("angle", None, "atan2 arctan2"),
    "CustomGradient": ("custom gradient", None, ""),
    "Square": ("square", None, "square"),
}
_COMPOSITES = frozenset({"norm", "reduce_std", "std"})  # of which the operation is only a part


def to_span(place: Facts) -> Span:
    """A place of the probe's as a span."""
    return Span(Path(place["path"]).absolute(), Position(*place["start"]), Position(*place["end"]))


class Range(NamedTuple):
    """The least and the greatest of some numbers."""

    low: float
    high: float

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __str__(self) -> str:
        # Just beyond 1 is outside the domain of `acos`, and must not look like 1.
        low, high = (f"{each + 0:.{8 if 1 < abs(each) < 1.001 else 4}g}" for each in self)
        return low if low == high else f"{low} to {high}"


class Spot(NamedTuple):
    """The elements of an operation that went wrong, with its operands and the gradient from above there."""

    bad: int
    size: int
    operands: tuple[Range, ...]
    upstream: float | None


class Site(NamedTuple):
    """The user's calls that led to an operation, innermost first.

    `layer_made` is where the user made the Keras layer, if the operation is in that layer's library code.
    """

    calls: tuple[Related, ...] = ()
    layer: str = ""
    layer_made: Span | None = None

    @property
    def span(self) -> Span | None:
        """Where the user asked for the operation."""
        return self.layer_made or (self.calls[0].span if self.calls else None)


@dataclass(eq=False, repr=False)
class Value:
    """A tensor or a variable at one step.

    `slope` is the greatest magnitude in its gradient, and `edges` that in what it passes to each operand.
    `births` are where those first were not finite, and `spot` is where the value itself is not.
    """

    position: int
    op: str
    inputs: list[Value]
    site: Site
    shape: tuple[int, ...]
    dtype: str
    range: Range
    nan: int
    inf: int
    slope: float | None
    edges: list[float | None]
    births: list[Spot]
    spot: Spot | None
    variable: int | None
    name: str
    users: list[tuple[Value, int]] = field(default_factory=list)
    alike: list[Value] = field(default_factory=list)  # by the same operation at the same place, in order
    is_live: bool = False  # computed from a source

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_finite(self) -> bool:
        return not self.nan and not self.inf

    @property
    def original(self) -> Value:
        """The value that this one is only a copy of, or the variable that it was read from."""
        value = self
        while value.inputs and (value.op in COPIES or value.op == "ReadVariableOp"):
            value = value.inputs[0]
        return value

    def onwards(self, through: Callable[[Value], bool]) -> Iterator[tuple[Value, int]]:
        """The users of this value, and those of each one that `through` accepts, with the operand's index."""
        passed = reachable([self], lambda value: (user for user, _ in value.users if through(user)))
        return (use for value in passed for use in value.users)


class LeftOut(NamedTuple):
    """A trainable variable that was no source. It is `listed` among a layer's weights, or its `attribute`."""

    variable: int
    listed: bool
    attribute: str


class Snapshot:
    """All the values behind one gradient at one step. There are none if `failure` says why."""

    def __init__(self, facts: Facts) -> None:
        self.step: int = facts["step"]
        self.is_finite: bool = facts["finite"]
        self.recent: list[float] = facts["recent"]
        self.failure: str = facts.get("failure", "")
        self.is_whole: bool = facts.get("whole", False)
        self.fresh: list[int] = facts.get("fresh", [])
        self.left_out = [LeftOut(**each) for each in facts.get("left_out", ())]
        self.values: list[Value] = []
        sites = [_site(each) for each in facts.get("sites", ())]
        for each in facts.get("values", ()):
            self._add(each, sites[each["site"]] if "site" in each else Site())
        self.targets = [self.values[at] for at in facts.get("targets", ())]
        self.sources = [None if at is None else self.values[at] for at in facts.get("sources", ())]
        sources = set(self.sources)
        alike: dict[object, list[Value]] = {}
        for value in self.values:
            value.alike = alike.setdefault((value.op, value.site), [])
            value.alike.append(value)
            value.is_live = value in sources or any(each.is_live for each in value.inputs)

    def _add(self, facts: Facts, site: Site) -> None:
        value = Value(
            len(self.values),
            facts["op"],
            [self.values[at] for at in facts.get("inputs", ())],
            site,
            tuple(facts["shape"]),
            facts["dtype"],
            Range(facts["low"], facts["high"]),
            facts["nan"],
            facts["inf"],
            facts["slope"],
            facts.get("edges", []),
            [_spot(each) for each in facts.get("births", ())],
            _spot(facts["spot"]) if "spot" in facts else None,
            facts.get("variable"),
            facts.get("name", ""),
        )
        for index, operand in enumerate(value.inputs):
            operand.users.append((value, index))
        self.values.append(value)


def _site(facts: Facts) -> Site:
    calls = tuple(Related(to_span(place), place["function"], "step") for place in facts["places"])
    return Site(calls, facts["layer"], facts["layer_made"] and to_span(facts["layer_made"]))


def _spot(facts: Facts) -> Spot:
    return Spot(facts["count"], facts["size"], tuple(Range(*r) for r in facts["operands"]), facts["upstream"])


class Series:
    """The steps of one gradient call. A norm below zero stands for None.

    `history` has each source's greatest norm in every `stride` steps, `peaks` its greatest finite one, and
    `spoiled` its number of steps that were not finite. One that is `shared` had other sources each time.
    """

    def __init__(self, facts: Facts, snapshots: list[Snapshot]) -> None:
        self.asker = f"`{facts['asker']}`" if facts["asker"] else "the tape"
        self.target = f"`{facts['target_name']}`" if facts["target_name"] else "the loss"
        self.names: list[str] = facts["names"]
        self.calls = [to_span(place) for place in facts["places"]]
        self.variables: list[int | None] = list(facts["variables"])
        self.is_shared: bool = facts["shared"]
        self.penalties = [to_span(place) for place in facts["penalties"]]
        self.unmeasured: str = facts.get("unmeasured", "")
        self.steps: int = facts["steps"]
        self.stride: int = facts["stride"]
        self.history: list[list[float]] = facts["history"]
        self.peaks: list[float] = facts["peaks"]
        self.spoiled: list[int] = facts["spoiled"]
        self.first_bad: int = facts["first_bad"]
        self.last_finite: int = facts["last_finite"]
        self.snapshots = snapshots

    @property
    def span(self) -> Span:
        return self.calls[0]

    @property
    def first(self) -> Snapshot | None:
        """The earliest snapshot that has values."""
        return next((each for each in self.snapshots if each.values), None)


class Run:
    """Every series of a run, with the code that ran."""

    def __init__(self, results: Facts, project: Project) -> None:
        taken = results.get("snapshots", ())
        self.series = [
            Series(facts, [Snapshot(each) for each in taken if each["series"] == index])
            for index, facts in enumerate(results.get("series", ()))
        ]
        self.taken: set[int] = set(results.get("taken", ()))
        self.changed: set[int] = set(results.get("changed", ()))
        self.losses_read: bool = results.get("losses_read", False)
        self._project, self.workspace = project, project.workspace

    def module(self, span: Span | None) -> Module | None:
        """The file of a span, if it can be read and parsed."""
        return self._project.module(span.path) if span else None

    def node(self, value: Value) -> ast.Call | ast.BinOp | ast.AugAssign | None:
        """The code that made a value, if there is no doubt about it."""
        span = None if value.site.layer_made else value.site.span
        if not span or not (module := self.module(span)):
            return None
        source, row, nodes = module.source, span.start.row, ast.walk(module.tree)
        holding = [n for n in nodes if isinstance(n, ast.stmt) and n.lineno <= row <= (n.end_lineno or 0)]
        parts = ast.walk(holding[-1]) if holding else ()
        candidates = [n for n in parts if isinstance(n, ast.Call | ast.BinOp | ast.AugAssign)]
        if exact := [node for node in candidates if source.span(node) == span]:
            return exact[0]
        # Before Python 3.11 only the line is known, and the order in which its operations ran.
        fitting = [node for node in candidates if writes(module, node, value.op)]
        fitting.sort(key=lambda node: source.span(node).end)
        if len(fitting) == len(value.alike) and all(isinstance(node, ast.Call) for node in fitting):
            return fitting[value.alike.index(value)]
        return fitting[0] if len(fitting) == 1 else None

    def span(self, value: Value, otherwise: Span) -> Span:
        """Where to mark a value."""
        span, node = value.site.span, self.node(value)
        return self.workspace.source(span.path).span(node) if span and node else span or otherwise

    def spelled(self, value: Value) -> str:
        """The operation that made a value, in the user's words as far as they have any for it."""
        node, word = self.node(value), _SPELLINGS.get(value.op, (f"`{value.op}`",))[0]
        module = self.module(value.site.span)
        is_written = module is not None and node is not None and writes(module, node, value.op)
        if value.site.layer and not is_written:
            return f"the {word} in layer `{value.site.layer}`"
        if module is None or not isinstance(node, ast.Call):
            return f"the {word}"
        name, last = ast.unparse(node.func), module.callee(node)
        name = f"`{name if len(name) <= 50 else last or 'this call'}`"
        return name if is_written and last not in _COMPOSITES else f"the {word} in {name}"


def writes(module: Module, node: ast.AST, op: str) -> bool:
    """Whether a call or an operator is a way to write an operation."""
    _, operator, names = _SPELLINGS.get(op, ("", None, op.lower()))
    if isinstance(node, ast.Call):
        return module.callee(node) in names.split()
    return type(vars(node)["op"]) is operator
