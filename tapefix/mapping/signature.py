"""A library function's parameters, and which of them each argument of a call fills."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tapefix.mapping.inference import constant_operand, sequence_of
from tapefix.mapping.operands import UNKNOWN, Operand


class Binding(NamedTuple):
    """A parameter name for each argument, positional then keyword, and whether the call fits."""

    names: tuple[str, ...]
    complete: bool


class Arguments(NamedTuple):
    """An operand for every parameter, defaults included. `unbound` fit no parameter."""

    operands: dict[str, Operand]
    given: frozenset[str]
    unbound: tuple[str, ...]


class Signature:
    """Parameters written as in a `def`, with literal defaults. Raises ValueError on anything else."""

    def __init__(self, text: str) -> None:
        try:
            (function,) = ast.parse(f"def f({text}): pass").body
            if not isinstance(function, ast.FunctionDef) or function.args.kwarg:
                raise ValueError(text)
            spec = function.args
            self.positional = tuple(each.arg for each in spec.posonlyargs + spec.args)
            pairs: list[tuple[str, ast.expr | None]] = [
                *zip(reversed(self.positional), reversed(spec.defaults), strict=False),
                *zip((each.arg for each in spec.kwonlyargs), spec.kw_defaults, strict=True),
            ]
            self.defaults = {
                name: constant_operand(ast.literal_eval(node)) for name, node in pairs if node is not None
            }
        except (SyntaxError, ValueError, TypeError, RecursionError):
            raise ValueError(f"`{text}` is not a list of parameters with literal defaults") from None
        self.text = text
        self.variadic = spec.vararg.arg if spec.vararg else None
        self.named = (*self.positional, *(each.arg for each in spec.kwonlyargs))
        self.parameters = frozenset([*self.named, *filter(None, [self.variadic])])
        self.required = frozenset(self.named) - self.defaults.keys()
        self._unfilled = {name: self.defaults.get(name, Operand()) for name in self.named}
        self._bindings: dict[tuple[int, tuple[str, ...]], Binding] = {}

    def bind(self, positional: int, keywords: Sequence[str]) -> Binding:
        """The names for a call with so many positional arguments and these keywords."""
        key = (positional, tuple(keywords))
        if key not in self._bindings:
            names = list(self.positional[:positional])
            names += [f"{self.variadic or 'argument'}_{n}" for n in range(positional - len(names))]
            for keyword in keywords:
                name = keyword if keyword and keyword.isidentifier() else "unpacked"
                while name in names or self.parameter_of(name) == self.variadic:
                    name += "_"
                names.append(name)
            fits = all(self.parameter_of(name) in self.parameters for name in names)
            self._bindings[key] = Binding(tuple(names), fits and self.required <= set(names))
        return self._bindings[key]

    def parameter_of(self, name: str) -> str:
        """The parameter behind a bound name: `operands` for `operands_1`, else the name itself."""
        stem, _, number = name.rpartition("_")
        return stem if stem == self.variadic and number.isdigit() else name

    def arguments(self, operands: Mapping[str, Operand]) -> Arguments:
        """The operands by parameter, with the variadic ones gathered into one sequence."""
        filled = dict(self._unfilled)
        rest, unbound = [], []
        for name, operand in operands.items():
            if name in filled:
                filled[name] = _with_kind(operand)
            elif self.parameter_of(name) == self.variadic:
                rest.append(_with_kind(operand))
            elif name != "name":
                unbound.append(name)
        given = frozenset(operands)
        if self.variadic:
            filled[self.variadic] = sequence_of(rest)
            given |= {self.variadic} if rest else set()
        return Arguments(filled, given, tuple(unbound))


def _with_kind(operand: Operand) -> Operand:
    """A constant says more about itself than the caller may have filled in."""
    if operand.const is UNKNOWN or operand.kind not in ("unknown", "number", "sequence") or operand.items:
        return operand
    known = constant_operand(operand.const)
    return operand._replace(
        kind=known.kind, rank=known.rank, dtype=known.dtype, items=known.items, length=known.length
    )


@cache
def parse_signature(text: str) -> Signature:
    """The signature for this text, shared by every entry that has it."""
    return Signature(text)
