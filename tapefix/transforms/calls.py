"""Give a call in a template the layout of the call that it replaces: line breaks, comments, last comma."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

from tapefix.transforms.outline import Outline
from tapefix.transforms.splices import Splice, spliced
from tapefix.transforms.templates import Template

_PLAIN = re.compile(r"\(((\w+=)?_\d+(, (\w+=)?_\d+)*)?\)")


@dataclass(frozen=True)
class Argument:
    """An argument of the new call, and the position in the old call of the one that it comes from."""

    keyword: str | None
    value: ast.expr
    origin: int | None = None


def with_layout(
    outline: Outline, old: ast.Call, template: Template, holes: Mapping[str, ast.expr], fillings: list[Splice]
) -> list[Splice]:
    """The template's fillings, with the call that takes most of `old`'s arguments laid out as `old` was."""
    olds = sorted(_arguments(old), key=lambda argument: outline.place(argument.value))
    candidates = [(_traced(call, olds, template, holes), call) for call in template.calls]
    if not olds or not candidates:
        return fillings
    news, call = max(candidates, key=lambda pair: sum(each.origin is not None for each in pair[0]))
    if all(each.origin is None for each in news) or not (_is_regular(old) and _is_regular(call)):
        return fillings
    if len(news) == 1 and isinstance(olds[news[0].origin or 0].value, ast.GeneratorExp):
        return fillings  # It shares the call's parentheses, which allows no comma after it.

    texts = [_text(outline, olds, new, template, holes, fillings) for new in news]
    skeleton = _skeleton(outline, old, olds)
    if not _PLAIN.fullmatch(skeleton):
        from tapefix.transforms.lists import relaid_arguments

        skeleton = relaid_arguments(skeleton, [(new.keyword, new.origin) for new in news], texts)
    else:
        spelled = [
            f"{new.keyword}={text}" if new.keyword else text for new, text in zip(news, texts, strict=True)
        ]
        skeleton = f"({', '.join(spelled)})"
    start, end = template.text.index("(", template.place(call.func)[1]), template.place(call)[1]
    return [*(each for each in fillings if not start <= each.start < end), Splice(start, end, skeleton)]


def _arguments(call: ast.Call) -> list[Argument]:
    return [*(Argument(None, each) for each in call.args), *(Argument(k.arg, k.value) for k in call.keywords)]


def _is_regular(call: ast.Call) -> bool:
    """Whether each argument is one value, and the call's parentheses are its own."""
    if len(call.args) == 1 and not call.keywords and isinstance(call.args[0], ast.GeneratorExp):
        return False
    return all(each.arg for each in call.keywords) and not any(isinstance(a, ast.Starred) for a in call.args)


def _traced(
    call: ast.Call, olds: list[Argument], template: Template, holes: Mapping[str, ast.expr]
) -> list[Argument]:
    free = dict(enumerate(olds))
    traced = []
    for new in _arguments(call):
        nodes = [holes[name] for name in template.holes_in(new.value) if name in holes]
        origins = [index for node in nodes for index, old in free.items() if old.value is node]
        origins += [index for index, old in free.items() if new.keyword and old.keyword == new.keyword]
        traced.append(Argument(new.keyword, new.value, origins[0] if origins else None))
        if origins:
            del free[origins[0]]
    return traced


def _text(
    outline: Outline,
    olds: list[Argument],
    new: Argument,
    template: Template,
    holes: Mapping[str, ast.expr],
    fillings: list[Splice],
) -> str:
    start, end = template.place(new.value)
    text = spliced(template.text, [each for each in fillings if start <= each.start < end], start, end)
    if new.origin is None or not isinstance(new.value, ast.Name):
        return text
    # An argument that stays an argument keeps the parentheses that its author gave it.
    old = olds[new.origin].value
    inner, outer = outline.place(old), outline.grouped(old)
    if [holes.get(name) for name in template.holes_in(new.value)] != [old] or text.startswith("("):
        return text
    return outline.text[outer.start : inner.start] + text + outline.text[inner.end : outer.end]


def _skeleton(outline: Outline, call: ast.Call, arguments: list[Argument]) -> str:
    """The call's parentheses and what is between them, with `_0`, `_1`... for the values."""
    start = outline.skip(outline.grouped(call.func).end)
    splices = [Splice(*outline.grouped(each.value), f"_{index}") for index, each in enumerate(arguments)]
    return spliced(outline.text, splices, start, outline.place(call).end)
