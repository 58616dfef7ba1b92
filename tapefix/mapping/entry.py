"""One function of a library: how it is called, what it does to a gradient, and what it gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast, get_args

from tapefix import limits
from tapefix.mapping.conditions import Expression, compile_expression
from tapefix.mapping.forms import Form, parse_form
from tapefix.mapping.operands import Effect, Operand, OperandKind
from tapefix.mapping.signature import Arguments, Binding, parse_signature
from tapefix.mapping.tags import Tag

#: Parameters that say how to compute, in every library. No gradient is expected through them.
_SETTING_NAMES = """axis axes axis1 axis2 keepdims keep_dims shape newshape new_shape size dtype
    out_type output_type name
    order ord ddof perm multiples reps repeats paddings pad_width num num_classes depth k n offset mode method
    seed training from_logits decimals copy subok ndmin casting kind subscripts equation optimize
    full_matrices compute_uv rowvar lower check_finite multioutput indexing out"""
SETTINGS = frozenset(_SETTING_NAMES.split())
_EFFECTS = {effect.value: effect for effect in Effect}
_KINDS = get_args(OperandKind)

#: A value of one element, or one of `PATTERNS`.
Point = float | str
#: Singular points that are states of a whole operand: all zeros, all alike, equal to the first operand,
#: with some neighbours equal, and a matrix that lacks full rank.
PATTERNS = ("zeros", "constant", "equal", "ties", "deficient")


def words(value: object) -> list[str]:
    """The names in a YAML list, or in one string with spaces between them."""
    return [str(each) for each in value] if isinstance(value, list) else str(value or "").split()


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _points(declared: object) -> dict[str, tuple[Point, ...]]:
    pairs = declared.items() if isinstance(declared, dict) else ()
    return {
        name: tuple(each if each in PATTERNS else float(each) for each in _listed(at)) for name, at in pairs
    }


class Entry:
    """What the tables say of one name. docs/mapping.md explains each of the `fields`."""

    def __init__(self, name: str, fields: Mapping[str, Any], listed: bool = True) -> None:
        self.name = name
        self.fields = fields
        self.listed = listed
        self.library: str = fields.get("library", name.partition(".")[0])
        self.host: bool = fields.get("host", True)
        self.advice: str = " ".join(fields.get("advice", "").split())
        self.tags = frozenset(map(Tag, words(fields.get("tags"))))
        self.signature = parse_signature(fields.get("signature", "*operands"))
        self._labels = frozenset(words(fields.get("labels")))
        self._effects: dict[str, Effect | Expression] = {}
        self._result = {"kind": "array" if self.host else "tensor", **fields}

    def __repr__(self) -> str:
        return f"<Entry {self.name}>"

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        """The TensorFlow forms, in the order in which they are tried."""
        operation = self.fields.get("op")
        return tuple(
            parse_form(each, operation, self.signature) for each in _listed(self.fields.get("forms"))
        )

    @cached_property
    def singular(self) -> dict[str, tuple[Point, ...]]:
        """For each parameter, where the value is finite and the plain form's gradient is not, or is wrong."""
        return _points(self.fields.get("singular"))

    @cached_property
    def poles(self) -> dict[str, tuple[Point, ...]]:
        """For each parameter, where the value itself is not finite."""
        return _points(self.fields.get("poles"))

    @cached_property
    def domain(self) -> dict[str, tuple[float, float]]:
        """For each parameter that has them, the bounds beyond which the value is NaN."""
        return {
            name: (float(low), float(high)) for name, (low, high) in self.fields.get("domain", {}).items()
        }

    @property
    def examples(self) -> list[str]:
        """Calls that the tests run."""
        return _listed(self.fields.get("examples"))

    def bind(self, positional: int, keywords: Sequence[str]) -> Binding:
        """The parameter that each argument fills, positional then keyword."""
        return self.signature.bind(positional, keywords)

    def is_label(self, parameter: str) -> bool:
        """Whether this argument of a loss is a label or a sample weight."""
        return parameter in self._labels

    def effect(self, parameter: str, operands: Mapping[str, Operand]) -> Effect:
        """What the call does to the gradient of a tensor that is passed as `parameter`."""
        rule = self._effects.get(parameter)
        if rule is None:
            rule = self._effects[parameter] = self.effect_rule(self.signature.parameter_of(parameter))
        if isinstance(rule, Effect):
            return rule
        answer = rule.evaluate(self.signature.arguments(operands))
        return _EFFECTS.get(answer, Effect.CUT if self.host else Effect.LIVE)

    def effect_rule(self, parameter: str) -> Effect | Expression:
        """The effect on a parameter, or the expression that decides it from the other arguments."""
        text = self.fields.get("effects", {}).get(parameter)
        if text is None:
            text = "shape" if parameter in SETTINGS else self.fields.get("effect", "cut")
        return _EFFECTS.get(text) or self.expression(text)

    def expression(self, text: object) -> Expression:
        """An expression over this entry's parameters."""
        return compile_expression(str(text), self.signature.parameters)

    def result(self, operands: Mapping[str, Operand]) -> Operand:
        """The kind, rank and dtype that the call gives as it is written, as far as they are certain."""
        arguments = self.signature.arguments(operands)
        result = self.describe(arguments)
        if arguments.unbound or ("out" in operands and operands["out"].const is not None):
            return Operand(result.kind, items=tuple(Operand(item.kind) for item in result.items))
        if self.fields.get("promotes") and not _settled(arguments):
            return result._replace(
                dtype=None, items=tuple(item._replace(dtype=None) for item in result.items)
            )
        return result

    def describe(self, arguments: Arguments, spec: Mapping[str, Any] | None = None) -> Operand:
        """What the `kind`, `rank`, `dtype` and `returns` fields come to for these arguments."""
        spec = self._result if spec is None else spec
        kind, rank, dtype, length = (
            self.expression(spec[key]).evaluate(arguments) if spec.get(key) is not None else None
            for key in ("kind", "rank", "dtype", "length")
        )
        if kind == "sequence":
            default = {"kind": "array" if self.host else "tensor"}
            items = tuple(self.describe(arguments, default | each) for each in spec.get("returns", ()))
            if len(items) > 1:
                length = len(items)
            elif type(length) is int and 0 < length <= limits.ORDERED_ITEMS:
                items *= length
            else:
                length = None
            return Operand("sequence", items=items, length=length)
        if kind == "number" and dtype == "float64":
            dtype = "float"
        return Operand(
            cast(OperandKind, kind) if kind in _KINDS else "unknown",
            rank if type(rank) is int and rank >= 0 else None,
            dtype if isinstance(dtype, str) and dtype != "unknown" else None,
        )


def _settled(arguments: Arguments) -> bool:
    """Whether a library with promotion rules of its own can only give the dtype that TensorFlow would."""
    if "dtype" in arguments.given and arguments.operands["dtype"].const is not None:
        return True
    values = [
        each
        for name, each in arguments.operands.items()
        if name in arguments.given and name not in SETTINGS and each.kind not in ("number", "other")
    ]
    return bool(values) and all(each.dtype == "float32" for each in values)
