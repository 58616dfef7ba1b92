"""From a call that cuts the gradient to the first of its entry's forms that is faithful to it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from tapefix import limits
from tapefix.mapping.casts import NeedsName, Precision, choose_precision, leaves, parts, prepared
from tapefix.mapping.conditions import Expression
from tapefix.mapping.definitions import helper_from, helpers_for
from tapefix.mapping.entry import Entry, words
from tapefix.mapping.forms import AnchorDtype, Form, Hole
from tapefix.mapping.inference import COMPLEX, DTYPE_NAMES, FLOATS, holds_tensor, is_none
from tapefix.mapping.operands import UNKNOWN, Declined, Effect, Operand, Translation
from tapefix.mapping.signature import Arguments

_AS_WRITTEN = ("raw", "bool", "list", "dtype")


class _Unfit(Exception):
    """A form whose condition holds cannot be used. The message says why."""


def translate(entry: Entry, operands: Mapping[str, Operand]) -> Translation | Declined:
    """The TensorFlow form of a call, given its operands in the order of the call, or why it has none.

    A form that keeps a named constant wins over one that builds its present value in, either over one
    that needs a helper made for it, and all of them over one that rests on a guess.
    """
    if not entry.forms:
        return Declined("it has no TensorFlow form")
    arguments = entry.signature.arguments(operands)
    for name in (*arguments.unbound, *({"name"} & operands.keys() - entry.signature.parameters)):
        return Declined(f"{_spoken(name)} has no TensorFlow form")
    for name in sorted(entry.signature.required - arguments.given):
        return Declined(f"its argument `{name}` is missing")
    reason, found = None, []
    for form in (form for form in entry.forms if _holds(form.when, arguments)):
        try:
            translation, outlined = _inline_or_outlined(entry, form, operands)
        except _Unfit as unfit:
            reason = reason or str(unfit)
            continue
        builds_in = not all(
            each.literal or f"{{{n}}}" in translation.template for n, each in operands.items()
        )
        flaws = bool(translation.guess), outlined, builds_in
        if not any(flaws):
            return translation
        found.append((flaws, translation))
    if found:
        return min(found, key=lambda pair: pair[0])[1]
    return Declined(reason or _no_form_applies(entry, arguments))


def _holds(condition: Expression | None, arguments: Arguments) -> bool:
    verdict = True if condition is None else condition.evaluate(arguments)
    return verdict is not UNKNOWN and bool(verdict)


def _inline_or_outlined(
    entry: Entry, form: Form, operands: Mapping[str, Operand]
) -> tuple[Translation, bool]:
    with suppress(NeedsName):
        return _Filling(entry, form, operands).inline(), False
    named = {
        name: each._replace(repeatable=True, dtype_code=None, literal=False)
        for name, each in operands.items()
    }
    try:
        return _Filling(entry, form, named).outlined(), True
    except NeedsName as twice:
        raise _Unfit(f"the dtype of `{twice}` cannot be named here, so give its tensor a name") from None


def _spoken(name: str) -> str:
    return "an extra argument" if re.fullmatch(r"argument_\d+|unpacked_*", name) else f"`{name}=`"


def _no_form_applies(entry: Entry, arguments: Arguments) -> str:
    open_questions = [f.when for f in entry.forms if f.when and f.when.evaluate(arguments) is UNKNOWN]
    for name, operand in arguments.operands.items():
        if (
            operand.const is UNKNOWN
            and not holds_tensor(operand)
            and any(name in q.reads for q in open_questions)
        ):
            return f"its TensorFlow form depends on the value of `{name}`, which is not known here"
    for name, operand in arguments.operands.items():
        if operand.rank is None and any(f"{name}.rank" in question.text for question in open_questions):
            return f"its TensorFlow form depends on the rank of `{name}`, which is not known here"
    return "no TensorFlow form is faithful to it with these arguments"


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str):
        if not re.fullmatch(r"[\w ,.>-]*", value):
            raise _Unfit("one of its strings cannot be written into the TensorFlow form")
        return f'"{value}"'
    return repr(value)


class _Filling:
    """One form, for one call."""

    def __init__(self, entry: Entry, form: Form, operands: Mapping[str, Operand]) -> None:
        arguments = entry.signature.arguments(operands)
        self.entry, self.form, self.arguments = entry, form, arguments
        variadic = entry.signature.variadic
        rest = [name for name in operands if entry.signature.parameter_of(name) == variadic]
        self.members = {variadic: rest} if variadic else {}
        filled = dict(zip(rest, arguments.operands[variadic].items, strict=True)) if variadic else {}
        self.given = {name: filled.get(name) or arguments.operands[name] for name in operands}
        self.data = {
            name: self.given[name]
            for hole in form.holes
            if self.is_data(hole)
            for name in self.members.get(hole.parameter, [hole.parameter])
            if name in self.given and self.given[name].const is not None
        }
        self.precision = choose_precision(self.data, entry.fields.get("takes", "floats"))
        self.fills: dict[str, list[str]] = {}

    def is_data(self, hole: Hole) -> bool:
        if hole.mode == "nullable":
            return is_none(self.arguments.operands[hole.parameter]) is False
        if hole.mode:
            return hole.mode not in _AS_WRITTEN
        return self.entry.effect_rule(hole.parameter) not in (Effect.SHAPE, Effect.INDEX)

    def inline(self) -> Translation:
        """The form in the call's place. Raises NeedsName if it would read badly or repeat work there."""
        template = self.template()
        once = [name for name, each in self.given.items() if not each.repeatable and each.const is UNKNOWN]
        used = re.findall(r"\{(\w+)\}", template)
        # Arguments that may have effects run once, and in the order in which they were written.
        if [name for name in used if name in once] != once or self.repeated_conversions():
            raise NeedsName
        if len(template) > limits.LONGEST_INLINE and len(self.form.text) > limits.LONGEST_INLINE * 2 / 3:
            raise NeedsName
        return Translation(template, self.result(), helpers_for(template), self.guess())

    def outlined(self) -> Translation:
        """The form as a call of a helper that is made for it, and that converts each argument once."""
        body, conversions = self.template(), self.repeated_conversions()
        for name in conversions:
            for filled in sorted(self.fills[name], key=len, reverse=True):
                body = body.replace(filled, f"{{{name}}}") if f"{{{name}}}" in filled else body
        names = [name for name in self.given if f"{{{name}}}" in body]
        lines = [*(f"{name} = {code}" for name, code in conversions.items()), f"return {body}"]
        statements = [re.sub(r"\{(\w+)\}", r"\1", line) for line in lines]
        fixed = [f"{name}={_literal(each.const)}" for name, each in self.given.items() if name not in names]
        helper = helper_from(self.entry.name, fixed, names, statements)
        call = f"{helper.name}({', '.join(f'{{{name}}}' for name in names)})"
        return Translation(call, self.result(), (*helpers_for(body), helper), self.guess())

    def repeated_conversions(self) -> dict[str, str]:
        """The arguments that the template converts more than once, each with its fullest conversion."""
        converted = {
            name: [code for code in fills if code != f"{{{name}}}" and f"{{{name}}}" in code]
            for name, fills in self.fills.items()
        }
        return {name: max(codes, key=len) for name, codes in converted.items() if len(codes) > 1}

    def guess(self) -> str:
        return "" if self.form.assumes and _holds(self.form.assumes, self.arguments) else self.form.guess

    def template(self) -> str:
        self.check_operands()
        template = ""
        for piece in self.form.pieces:
            if isinstance(piece, Hole):
                template += self.fill(piece)
            elif isinstance(piece, Expression):
                value = piece.evaluate(self.arguments)
                if value is UNKNOWN:
                    raise _Unfit("its TensorFlow form depends on an argument that is not known here")
                template += _literal(value)
            else:
                template += self.precision.code if isinstance(piece, AnchorDtype) else piece
        return template

    def check_operands(self) -> None:
        """Every argument is in the form, or is a constant that the form allows for."""
        signature = self.entry.signature
        holes, reads = {hole.parameter for hole in self.form.holes}, self.form.reads
        for name, operand in self.given.items():
            parameter = signature.parameter_of(name)
            if parameter in holes:
                continue
            default = signature.defaults.get(name)
            allowed = parameter in reads or name in words(self.entry.fields.get("ignores"))
            if operand.const is UNKNOWN or not (allowed or (default and default.const == operand.const)):
                raise _Unfit(f"{_spoken(name)} has no TensorFlow form")
        for name, operand in self.data.items():
            if any(leaf.kind == "other" for leaf in leaves(operand)):
                raise _Unfit(f"its argument `{name}` is not numeric")
        takes_complex = self.entry.fields.get("complex") or self.entry.fields.get("takes") == "anything"
        if self.precision.dtype in COMPLEX and not (takes_complex or self.form.complex):
            raise _Unfit("its TensorFlow form does not take complex numbers")

    def fill(self, hole: Hole) -> str:
        if hole.parameter in self.members:
            names = self.members[hole.parameter]
            return hole.keyword + ", ".join(self.argument(name, hole) for name in names)
        if hole.parameter in self.given:
            return hole.keyword + self.argument(hole.parameter, hole)
        if hole.optional:
            return ""
        default = self.arguments.operands[hole.parameter].const
        if self.is_data(hole) and hole.mode and default is not None:
            return f"{hole.keyword}tf.constant({_literal(default)}, {self.precision.code})"
        return hole.keyword + _literal((default,) if hole.mode == "list" else default)

    def argument(self, name: str, hole: Hole) -> str:
        if name not in self.data or not self.is_data(hole):
            return _setting(f"{{{name}}}", self.given[name], hole.mode)
        self.fills.setdefault(name, []).append(self.converted(name, hole))
        return self.fills[name][-1]

    def converted(self, name: str, hole: Hole) -> str:
        operand, code = self.given[name], f"{{{name}}}"
        if hole.mode in ("parts", "tensors"):
            return parts(name, operand, hole.mode, self.precision)
        text = prepared(name, operand, "" if hole.mode == "nullable" else hole.mode, self.precision)
        if self.entry.fields.get("scalars") and (operand.rank or (operand.rank is None and operand.carries)):
            return f"tf.reshape({text}, [])"
        if operand.kind == "variable" and text == code:
            # A Keras variable's operators promote as NumPy does, and yield to an ndarray on their left.
            loose = {"array"} if self.precision.dtype == "float32" else {"array", "number"}
            mixed = any(each.kind in loose for each in self.data.values())
            if hole.mode == "tensor" or (mixed and hole.beside_operator):
                return f"tf.convert_to_tensor({code})"
        return text

    def result(self) -> Operand:
        carries = any(operand.carries for operand in self.given.values())
        original = self.entry.describe(self.computed_in(self.precision.dtype))
        return self.as_tensor(original, carries) if self.entry.host else original

    def computed_in(self, dtype: str | None) -> Arguments:
        """The arguments as the form's ops see them."""
        operands = dict(self.arguments.operands)
        for name in {self.entry.signature.parameter_of(each) for each in self.data}:
            items = tuple(item._replace(kind="tensor", dtype=dtype) for item in operands[name].items)
            operands[name] = operands[name]._replace(kind="tensor", dtype=dtype, items=items)
        return self.arguments._replace(operands=operands)

    def as_tensor(self, original: Operand, carries: bool) -> Operand:
        if original.kind == "sequence":
            items = tuple(self.as_tensor(item, carries) for item in original.items)
            return original._replace(items=items, carries=carries)
        dtype, code = self.result_dtype(original.dtype, self.precision)
        if dtype in FLOATS or dtype in COMPLEX:
            code = f"tf.{dtype}"
        carries = carries and dtype not in ("int", "bool")
        return Operand("tensor", original.rank, dtype, carries=carries, dtype_code=code)

    def result_dtype(self, original: str | None, precision: Precision) -> tuple[str | None, str | None]:
        if self.form.dtype:
            stated = self.form.dtype.evaluate(self.computed_in(precision.dtype))
            return (stated if isinstance(stated, str) and stated != "unknown" else None), None
        if original in ("int", "bool"):
            return original, None
        if precision.dtype in COMPLEX:
            return original, None
        if precision.dtype is None and precision.anchor:
            return None, self.data[precision.anchor].dtype_code
        return precision.dtype, None


def _setting(code: str, operand: Operand, mode: str) -> str:
    """An argument that is not computed with: an axis, a shape, a mask or a dtype."""
    if mode == "bool":
        listed = operand.kind == "sequence" and holds_tensor(operand)
        return code if operand.dtype == "bool" and not listed else f"tf.cast({code}, tf.bool)"
    if mode == "dtype" and isinstance(operand.const, str):
        if operand.const not in DTYPE_NAMES:
            raise _Unfit(f"TensorFlow has no dtype `{operand.const}`")
        return f"tf.{DTYPE_NAMES[operand.const]}"
    if mode == "list" and operand.kind != "sequence" and operand.rank != 1:
        return f"[{code}]" if operand.rank == 0 or operand.kind == "number" else f"tf.reshape({code}, [-1])"
    return code
