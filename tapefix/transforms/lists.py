"""Add to, drop from and reorder comma-separated lists in their author's layout, with libcst.

Importing libcst takes a quarter of a second, so this module is loaded only for a list that needs it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import libcst as cst

from tapefix.transforms.refusal import CannotRender

Space = cst.BaseParenthesizableWhitespace
_NO_SPACE = cst.SimpleWhitespace("")


class _Layout:
    """The space after each item of a list, and the comma after the last."""

    def __init__(self, opening: Space, commas: Sequence[object], closing: Space) -> None:
        self._commas = [each if isinstance(each, cst.Comma) else None for each in commas]
        self._last = len(commas) - 1
        final = self._commas[-1]
        self.has_last_comma = final is not None
        self._spaces = [comma.whitespace_after if comma else closing for comma in self._commas]
        if final and not isinstance(final.whitespace_after, cst.ParenthesizedWhitespace):
            self._spaces[-1] = final.whitespace_after if closing.empty else closing
        usual = self._spaces[0] if self._last else opening if final and _breaks(opening) else None
        self._usual = _bare(usual) if usual else cst.SimpleWhitespace(" ")

    def comma(self, origin: int | None) -> cst.Comma:
        """The comma after an item that is not the last of the new list."""
        if origin is not None and origin != self._last and (comma := self._commas[origin]):
            return comma
        return cst.Comma(whitespace_after=self._commented(self._usual, origin))

    def closing(self, origin: int | None) -> Space:
        """The space after the last item of the new list."""
        space = self._spaces[-1]
        if origin == self._last or not isinstance(space, cst.ParenthesizedWhitespace):
            return space
        return self._commented(space.with_changes(first_line=_uncommented(space.first_line)), origin)

    def _commented(self, space: Space, origin: int | None) -> Space:
        own = None if origin is None else self._spaces[origin]
        if isinstance(space, cst.ParenthesizedWhitespace) and isinstance(own, cst.ParenthesizedWhitespace):
            return space.with_changes(first_line=own.first_line)
        return space


def _breaks(space: Space) -> bool:
    return isinstance(space, cst.ParenthesizedWhitespace)


def _uncommented(line: cst.TrailingWhitespace) -> cst.TrailingWhitespace:
    return cst.TrailingWhitespace(newline=line.newline)


def _bare(space: Space) -> Space:
    if isinstance(space, cst.ParenthesizedWhitespace):
        return space.with_changes(first_line=_uncommented(space.first_line), empty_lines=())
    return space


def _parse(text: str) -> tuple[cst.Module, cst.BaseSmallStatement]:
    try:
        module = cst.parse_module(text)
    except cst.ParserSyntaxError:
        raise CannotRender("libcst could not read a statement") from None
    return module, cst.ensure_type(module.body[0], cst.SimpleStatementLine).body[0]


def relaid_arguments(old: str, new: Sequence[tuple[str | None, int | None]], values: Sequence[str]) -> str:
    """An argument list in the layout of `old`, for each keyword and position in `old` that `new` gives."""
    module, statement = _parse("_" + old)
    call = cst.ensure_type(cst.ensure_type(statement, cst.Expr).value, cst.Call)
    layout = _Layout(
        call.whitespace_before_args, [a.comma for a in call.args], call.args[-1].whitespace_after_arg
    )
    # In `x.reshape(1,)` the comma is there to look like a tuple, not for the layout.
    has_last_comma = layout.has_last_comma and (len(call.args) > 1 or len(new) == 1 or "\n" in old)
    arguments = []
    for index, ((keyword, origin), value) in enumerate(zip(new, values, strict=True)):
        argument = cst.Arg(_Verbatim(value))
        if keyword:
            equal = None if origin is None else call.args[origin].equal
            if not isinstance(equal, cst.AssignEqual):
                equal = cst.AssignEqual(_NO_SPACE, _NO_SPACE)
            argument = argument.with_changes(keyword=cst.Name(keyword), equal=equal)
        if index < len(new) - 1:
            argument = argument.with_changes(comma=layout.comma(origin))
        elif has_last_comma:
            argument = argument.with_changes(comma=cst.Comma(whitespace_after=layout.closing(origin)))
        else:
            argument = argument.with_changes(whitespace_after_arg=layout.closing(origin))
        arguments.append(argument)
    return module.code_for_node(call.with_changes(args=arguments, whitespace_after_func=_NO_SPACE))[1:]


class _Verbatim(cst.Name):
    """An expression that is text already."""

    def _validate(self) -> None:
        pass


def relaid_import(text: str, dropped: Collection[int], added: Sequence[str]) -> str:
    """An import statement without the names at the `dropped` positions, and with the `added` ones."""
    module, statement = _parse(text)
    if not isinstance(statement, cst.Import | cst.ImportFrom) or isinstance(statement.names, cst.ImportStar):
        raise CannotRender("a name cannot be added to this import")
    left, right = getattr(statement, "lpar", None), getattr(statement, "rpar", None)
    layout = _Layout(
        left.whitespace_after if left else _NO_SPACE,
        [alias.comma for alias in statement.names],
        right.whitespace_before if right else _NO_SPACE,
    )
    items: list[tuple[int | None, cst.ImportAlias]] = [
        (index, alias) for index, alias in enumerate(statement.names) if index not in dropped
    ]
    for name in added:
        names = [alias.evaluated_name for _, alias in items]
        position = sum(each < name for each in names) if names == sorted(names) else len(items)
        items.insert(position, (None, cst.ImportAlias(cst.Name(name))))
    aliases = [alias.with_changes(comma=layout.comma(origin)) for origin, alias in items]
    last_comma = cst.Comma() if layout.has_last_comma else cst.MaybeSentinel.DEFAULT
    statement = statement.with_changes(names=[*aliases[:-1], aliases[-1].with_changes(comma=last_comma)])
    if right:
        statement = statement.with_changes(rpar=cst.RightParen(layout.closing(items[-1][0])))
    return module.code_for_node(statement)
