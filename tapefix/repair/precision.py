"""Which steps of a repair compute in float64: those where NumPy did, unless none of them could feel it."""

from __future__ import annotations

import ast
import enum
from functools import cached_property, reduce
from itertools import chain
from operator import or_

from tapefix import limits
from tapefix.graph.nodes import Converter, converter_of
from tapefix.graph.values import TENSORS, Edge, Kind, Op, Value
from tapefix.graph.walks import reachable
from tapefix.mapping.operands import UNKNOWN, Effect
from tapefix.mapping.tags import Tag
from tapefix.repair.graph_index import place_of
from tapefix.repair.magnitudes import is_moderate, magnifies, starts_moderate
from tapefix.repair.retyped import comes_from_numpy
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.steps import STRUCTURE, exponent_of, only_adds, only_moves, operation, unconverted

_DOUBLE = ("float64", "float", "complex128")
_HALF = ("float16", "bfloat16")
_NO_FLOAT64 = ("float32", "complex64", "bool", *_HALF)
_ALWAYS_DOUBLE = ("scipy.stats.", "scipy.spatial.")  # with a few exceptions, which do not matter
_SCALING = frozenset({"multiply", "divide", "dot", "matmul", "einsum", "inner", "outer", "tensordot"})
_SQUASHING = frozenset({"sigmoid", "expit", "softplus", "softmax"})
_SUMMING = frozenset({"dot", "matmul", "einsum", "inner", "tensordot", "trace", "log", "log2", "log10"})
_STEEP_AT_ZERO = frozenset({"log", "log2", "log10", "sqrt", "divide"})
_SELECTING = frozenset({"abs", "absolute", "fabs", "max", "min", "amax", "amin", "where", "sort", "median"})
#: Steps whose result is about as exact as their operands, and stays within their range.
_MILD = frozenset(
    {"fsum", "cumsum", "trace", "square", "norm", "hypot", "maximum", "minimum", "clip", "clip_by_value"}
    | {"relu", "tanh", "sin", "cos", "arctan", "arctan2", "log1p", "logaddexp", "log_softmax", "logsumexp"}
    | {"cast", "astype", *_SQUASHING, *_SCALING, *_SELECTING, *_STEEP_AT_ZERO}
)
_ROUNDING = frozenset({"floor", "ceil", "trunc", "int", "astype", "floor_divide", "digitize", "searchsorted"})


class _State(enum.Flag):
    """How a float64 value would differ if it were computed in float32."""

    EXACT = 0  # its elements are those of a float32 tensor
    ROUNDED = enum.auto()  # ... in its last digits
    CANCELLED = enum.auto()  # ... and more, where it is near zero
    SUMMED = enum.auto()  # ... by an amount that its terms decide, however small it is itself
    SCALED = enum.auto()  # it may be near the end of float32's range
    LARGE = enum.auto()  # it comes of a parameter that is not known to be moderate, so a sum of it may cancel
    CHANGED = enum.auto()


def decide(subgraph: Subgraph) -> None:
    """Fill in the subgraph's `wide`, `widened` and `narrowed`."""
    steps = _Steps(subgraph)
    wide = steps.felt()
    subgraph.wide = {place_of(value) for value in wide if steps.computes(value) or value.op is Op.STORE}
    subgraph.wide.update(place_of(value) for value in subgraph.alternatives_to(wide) if steps.computes(value))
    subgraph.widened = {place_of(value) for value in steps.best_widened()}
    subgraph.narrowed = {place_of(value): dtype for value, dtype in steps.returning(wide).items()}


class _Steps:
    """The steps of a subgraph's path that ran in float64, or may have."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph
        self.path = sorted(filter(subgraph.carries, subgraph.path), key=lambda value: value.id)
        self.double: dict[Value, bool] = {}  # whether that is likely, and not only possible
        self._starts: dict[Value, bool] = {}
        for value in self.path:
            if (likely := self._is_double(value)) is not None:
                self.double[value] = likely

    def _tracked(self, value: Value) -> list[Value]:
        return [edge.value for edge in _operands(value) if self.subgraph.carries(edge.value)]

    def _data(self, value: Value) -> list[Value]:
        """The operands with no gradient, and such items of a list that is one."""
        operands = [edge.value for edge in _operands(value)]
        lists = (each for each in operands if each.op is Op.PACK and self.subgraph.carries(each))
        return [
            *(each for each in operands if not self.subgraph.carries(each)),
            *chain(*map(self._data, lists)),
        ]

    def _is_half(self, value: Value) -> bool:
        """Whether a tensor that left TensorFlow may have had only 16 bits."""
        doubted = self.subgraph.doubts_float32 and value.dtype in ("float32", None)
        return value not in self.double and (value.dtype in _HALF or doubted)

    def _is_double(self, value: Value) -> bool | None:
        tracked, in_numpy = self._tracked(value), self.subgraph.was_array(value)
        arrays = [each for each in self._data(value) if each.kind is not Kind.NUMBER] if in_numpy else []
        if (
            value.dtype in _DOUBLE
            or operation(value) == "tolist"
            or (arrays and any(map(self._is_half, tracked)))
        ):
            return True
        meets_tensor = not in_numpy and any(
            e.value.kind in TENSORS and e.value not in self.double for e in _operands(value)
        )
        if value.dtype is not None or meets_tensor or value.op in (Op.MODEL, Op.OPAQUE, Op.GRADIENT):
            return None
        # What is of unknown kind is as a rule a batch of float32, and an array is as a rule float64.
        signs = [self.double[each] for each in tracked if each in self.double]
        signs += [
            each.kind is not Kind.UNKNOWN or bool(each.dtype) or comes_from_numpy(each)
            for each in arrays
            if each.dtype not in _NO_FLOAT64
        ]
        signs += [False] if value.function.startswith(_ALWAYS_DOUBLE) else []
        return any(signs) if signs else None

    def computes(self, value: Value) -> bool:
        """Whether a step does more than move the elements of one operand."""
        if value.op in (*STRUCTURE, Op.INDEX, Op.ELEMENT, Op.ATTRIBUTE, Op.WRAP, Op.DETACH, Op.ENTER, Op.USE):
            return False
        if not only_moves(value) and operation(value) not in ("cast", "astype"):
            return True
        data = self._data(value)
        return (
            any(each.const is UNKNOWN or not is_moderate(each, False) for each in data)
            and value.op is not Op.STORE
        )

    def felt(self) -> set[Value]:
        """The float64 steps that are connected with one whose result float32 would change."""
        states: dict[Value, _State] = {}
        found = []
        for value in self.double:
            operands = {
                each: states[each] if each in states else self._entering(each)
                for each in self._tracked(value)
            }
            states[value] = state = self._after(value, operands) if operands else _State.EXACT
            if _State.CHANGED in state:
                found.append(value)
        return set(reachable(found, self._neighbours))

    def _neighbours(self, value: Value) -> list[Value]:
        """The steps in float64 that must have the same precision as one."""
        index = self.subgraph.index
        near = (*self._tracked(value), *index.users(value), *index.at[place_of(value)])
        return [each for each in near if each in self.double]

    def _after(self, value: Value, operands: dict[Value, _State]) -> _State:
        """What computing a step in float32 would do to its result."""
        name = operation(value).removeprefix("reduce_")
        before = reduce(or_, operands.values())
        data = self._data(value)
        extreme = [each for each in data if not is_moderate(each, name in _SCALING)]
        if not self.computes(value):
            return before | _State.CHANGED if extreme and value.op is Op.STORE else before
        inexact = [each for each, state in operands.items() if _State.ROUNDED in state]
        state = before | _State.ROUNDED
        # Data loses digits too, which show where what it is taken from has been fitted to it.
        is_fitted = any(each.kind is Kind.ARRAY for each in data) and not all(map(_is_output, operands))
        if (name == "subtract" and (inexact or is_fitted)) or name in _SQUASHING:
            state |= _State.CANCELLED
        if name in _SUMMING or value.tags & {Tag.SUM, Tag.ADD, Tag.SUBTRACT}:
            state |= _State.SUMMED
        if extreme and name in _SCALING and _State.SCALED not in before:
            state |= _State.EXACT if all(map(_is_setting, extreme)) else _State.SCALED
        elif extreme and not (name == "subtract" and not inexact and all(map(_is_output, operands))):
            return _State.CHANGED
        if not _is_mild(value, name):
            # One function of a float32 number, whose result becomes float32 at once, loses nothing.
            alone = value.rank == 0 and self.double.keys().isdisjoint(self.subgraph.index.users(value))
            return state if alone and not inexact else _State.CHANGED
        last = operands.get(_operands(value)[-1].value, _State.EXACT)
        linear = only_adds(value) or name in _SELECTING or (name in _SCALING and len(operands) == 1)
        laps = value.context.laps
        changed = (
            any(self._is_half(_moved_from(each)) for each in operands)
            or (_State.SCALED in before and not linear)
            or (name in _STEEP_AT_ZERO and last & (_State.CANCELLED | _State.SCALED))
            or (name == "subtract" and inexact and (len(inexact) > 1 or any(map(_is_offset, data))))
            or (_State.SUMMED in before and name in _SCALING and any(magnifies(value, each) for each in data))
            or (laps and name != "add" and any(each.context.laps != laps for each in inexact))
        )
        if not changed and value not in self._from_networks:
            # No network's own rounding hides this, and a parameter may be large or sit on a threshold.
            is_large = _State.SUMMED in state and _State.LARGE in state
            changed = is_large or any(map(_draws_a_line, self.subgraph.index.users(value)))
        return _State.CHANGED if changed else state

    def _entering(self, value: Value) -> _State:
        """The state of a float32 value that goes into a float64 step."""
        is_moderate_enough = value in self._from_networks or starts_moderate(value, self._starts)
        return _State.EXACT if is_moderate_enough else _State.LARGE

    @cached_property
    def _from_networks(self) -> set[Value]:
        """The values that are computed from a network's output."""
        found: set[Value] = set()
        for value in sorted(self.subgraph.feeding, key=lambda each: each.id):
            if Tag.FORWARD in value.tags or not found.isdisjoint(self._tracked(value)):
                found.add(value)
        return found

    def best_widened(self) -> list[Value]:
        """The values that are better cast once, where they are made, than at each of their uses."""
        subgraph = self.subgraph
        casts: dict[Value, int] = {}  # how many a value would need further on, if all its users are wide

        def needs(user: Value) -> int:
            follows = len(self._tracked(user)) == 1 and all(
                is_moderate(each, False) for each in self._data(user)
            )
            return 1 if place_of(user) in subgraph.wide else casts.get(user, 0) if follows else 0

        for value in reversed(self.path):
            counts = list(map(needs, subgraph.index.users(value)))
            plain = value.op not in (Op.PACK, Op.JOIN, Op.STORE) and not _names_dtype(value)
            if counts and all(counts) and subgraph.was_array(value) and plain:
                casts[value] = sum(counts)
        chosen = {
            value
            for value, count in casts.items()
            if value.op in (Op.CALL, Op.DETACH, Op.OPERATOR, Op.PREDICT) and isinstance(value.node, ast.expr)
            if (count > 1 or Tag.CONVERT in value.tags or _is_named(value))
            and converter_of(value) is not Converter.GET_WEIGHTS
        }
        return [value for value in chosen if chosen.issuperset(subgraph.index.at[place_of(value)])]

    def returning(self, wide: set[Value]) -> dict[Value, str]:
        """TensorFlow's first steps after some that only may have been float64, with the dtype to go on in."""
        left_as: dict[Value, str | None] = {}
        found = {}
        for value in self.path:
            dtypes = {left_as.get(each, each.dtype) for each in self._tracked(value)}
            dtype = dtypes.pop() if len(dtypes) == 1 else None
            if self.subgraph.was_array(value) or value.op in STRUCTURE:
                left_as[value] = dtype
            elif value in wide and not self.double[value] and dtype == "float32":
                found[value] = dtype
        return found


def _operands(value: Value) -> list[Edge]:
    """The edges that bring numbers to compute with."""
    edges = [
        edge
        for edge in value.edges
        if edge.effect in (Effect.LIVE, Effect.CUT) and edge.value.const is not None
    ]
    return [edge for edge in edges if edge.value.kind not in (Kind.CONSTANT, Kind.OBJECT)]


def _moved_from(value: Value) -> Value:
    """The value whose elements another has, in whatever order and type."""
    while only_moves(value) and value.edges and value.op not in (Op.PACK, Op.JOIN):
        value = value.subject.value
    return unconverted(value)


def _is_mild(step: Value, name: str) -> bool:
    if name in ("power", "pow"):
        exponent = exponent_of(step)
        return isinstance(exponent, (int, float)) and abs(exponent) <= limits.HIGHEST_MILD_POWER
    return name in _MILD or only_adds(step)


def _draws_a_line(step: Value) -> bool:
    """Whether a step turns on the last digit of a value that is at a whole number."""
    return operation(step) in _ROUNDING and any(edge.effect is Effect.FLAT for edge in step.edges)


def _is_offset(data: Value) -> bool:
    """Whether data is a number that a result may lie close to, as in `1 - cos(x)`."""
    return isinstance(data.const, (int, float)) and data.const != 0


def _is_setting(data: Value) -> bool:
    """Whether a factor is a parameter or an option, such as the weight of a penalty."""
    return not data.edges and data.const is UNKNOWN and data.kind in (Kind.NUMBER, Kind.UNKNOWN)


def _is_output(value: Value) -> bool:
    """Whether a value is a network's output, which bears more rounding than its label would get."""
    return Tag.FORWARD in _moved_from(value).tags


def _is_named(value: Value) -> bool:
    return isinstance(value.frame.module.parents.get(value.node), (ast.Assign, ast.AnnAssign))


def _names_dtype(value: Value) -> bool:
    """Whether a step gives one dtype whatever it is given, or gives a list."""
    return (
        value.argument("dtype") is not None
        or operation(value) in ("float16", "float32", "tolist")
        or bool(value.length)
    )
