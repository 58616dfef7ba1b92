"""The small expression language of the tables.

It is spelled as Python but never run as Python: each allowed node becomes a closure here, so a
team's file can reach nothing except the operands of a call and the rules in `inference`. Whatever
is computed from an unknown fact is itself UNKNOWN, and a condition holds only when it is True.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from tapefix import limits
from tapefix.mapping import inference
from tapefix.mapping.operands import UNKNOWN, Effect, Operand
from tapefix.mapping.signature import Arguments

_Step = Callable[[Arguments], Any]

_KINDS = ("tensor", "variable", "array", "number", "sequence", "other", "unknown")
_DTYPES = (*inference.FLOATS, *inference.COMPLEX, "int", "bool", "float")
_WORDS: dict[str, object] = {word: word for word in (*_KINDS, *_DTYPES, *(each.value for each in Effect))}
_WORDS["inf"] = math.inf

_FACTS: dict[str, Callable[[Operand], object]] = {
    "rank": lambda operand: UNKNOWN if operand.rank is None else operand.rank,
    "dtype": lambda operand: operand.dtype or UNKNOWN,
    "length": lambda operand: UNKNOWN if operand.length is None else operand.length,
    "kind": lambda operand: UNKNOWN if operand.kind == "unknown" else operand.kind,
    "carries": lambda operand: operand.carries,
    "repeatable": lambda operand: operand.repeatable or operand.const is not UNKNOWN,
    "literal": lambda operand: operand.literal,
    "clear": lambda operand: operand.clear,
    "tensor": inference.holds_tensor,
    "item": inference.item_of,
}
_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
}


class Expression(NamedTuple):
    """A compiled expression, and the parameters whose constant it reads."""

    text: str
    evaluate: _Step
    reads: frozenset[str]


@cache
def compile_expression(text: str, parameters: frozenset[str]) -> Expression:
    """The expression over these parameters. Raises ValueError if it is not in the language."""
    if len(text) > limits.CONDITION_CHARACTERS:
        raise ValueError(f"an expression is longer than {limits.CONDITION_CHARACTERS} characters")
    compiler = _Compiler(parameters)
    try:
        step = compiler.constant(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"`{text}` is not an expression") from None
    return Expression(text, step, frozenset(compiler.reads))


def _strictly(function: Callable[..., object], steps: list[_Step]) -> _Step:
    """Call `function` if every argument is known. A constant of the wrong type gives UNKNOWN."""

    def step(arguments: Arguments) -> object:
        values = [each(arguments) for each in steps]
        return UNKNOWN if any(value is UNKNOWN for value in values) else _attempt(function, values)

    return step


def _attempt(function: Callable[..., object], values: list[Any]) -> object:
    try:
        return function(*values)
    except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError):
        return UNKNOWN


def _connective(steps: list[_Step], decisive: bool) -> _Step:
    def step(arguments: Arguments) -> object:
        answer: object = not decisive
        for each in steps:
            value = each(arguments)
            if value is UNKNOWN:
                answer = UNKNOWN
            elif bool(value) is decisive:
                return decisive
        return answer

    return step


def _element(whole: Any, position: int) -> object:
    if not isinstance(whole, Operand):
        return whole[position]
    return whole.items[position] if whole.length == len(whole.items) else Operand()


class _Compiler:
    def __init__(self, parameters: frozenset[str]) -> None:
        self.parameters = parameters
        self.reads: set[str] = set()

    def constant(self, node: ast.expr) -> _Step:
        """A step that gives a plain value: a parameter stands for its constant."""
        inner = self.step(node)

        def step(arguments: Arguments) -> object:
            value = inner(arguments)
            return value.const if isinstance(value, Operand) else value

        return step if isinstance(node, (ast.Name, ast.Subscript, ast.Attribute)) else inner

    def step(self, node: ast.expr) -> _Step:
        match node:
            case ast.Constant(value=value):
                return lambda _: value
            case ast.Name(id=name) if name in self.parameters:
                self.reads.add(name)
                return lambda arguments: arguments.operands[name]
            case ast.Name(id=name) if name in _WORDS:
                return lambda _: _WORDS[name]
            case ast.Name(id=name):
                raise ValueError(f"`{name}` is not a parameter")
            case ast.Attribute(value=ast.Name(id=name), attr="given") if name in self.parameters:
                return lambda arguments: name in arguments.given
            case ast.Attribute(value=ast.Name(id=name), attr=fact) if (
                fact in _FACTS and name in self.parameters
            ):
                return lambda arguments: _FACTS[fact](arguments.operands[name])
            case ast.Attribute(value=owner, attr=fact) if fact in _FACTS:
                return _strictly(_FACTS[fact], [self.step(owner)])
            case ast.Subscript(value=whole, slice=position):
                return _strictly(_element, [self.step(whole), self.constant(position)])
            case ast.Tuple(elts=items):
                return _strictly(lambda *values: values, [self.constant(item) for item in items])
            case ast.BoolOp(op=op, values=values):
                return _connective([self.constant(value) for value in values], isinstance(op, ast.Or))
            case ast.UnaryOp(op=ast.Not() | ast.USub() as op, operand=operand):
                sign = operator.not_ if isinstance(op, ast.Not) else operator.neg
                return _strictly(sign, [self.constant(operand)])
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(None)]):
                test = _strictly(inference.is_none, [self.step(left)])
                return test if isinstance(op, ast.Is) else _strictly(operator.not_, [test])
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _OPERATORS:
                return _strictly(_OPERATORS[type(op)], [self.constant(left), self.constant(right)])
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _strictly(_OPERATORS[type(op)], [self.constant(left), self.constant(right)])
            case ast.IfExp():
                return self.choice(node)
            case ast.Call(func=ast.Name(id=name), args=values, keywords=[]):
                return self.call(name, values)
        raise ValueError(f"`{ast.unparse(node)}` is not allowed in an expression")

    def choice(self, node: ast.IfExp) -> _Step:
        test, then, otherwise = map(self.constant, (node.test, node.body, node.orelse))

        def step(arguments: Arguments) -> object:
            verdict = test(arguments)
            return UNKNOWN if verdict is UNKNOWN else (then if verdict else otherwise)(arguments)

        return step

    def call(self, name: str, values: list[ast.expr]) -> _Step:
        if name in ("known", "sure") and len(values) == 1:
            inner = self.constant(values[0])
            if name == "known":
                return lambda arguments: inner(arguments) is not UNKNOWN
            return lambda arguments: inner(arguments) is True
        if name in inference.OF_CONSTANTS:
            return _strictly(inference.OF_CONSTANTS[name], [self.constant(value) for value in values])
        if name in inference.OF_OPERANDS:
            rule, steps = inference.OF_OPERANDS[name], [self.step(value) for value in values]
            return lambda arguments: _attempt(rule, [each(arguments) for each in steps])
        raise ValueError(f"`{name}` is not a function that an expression may call")
