"""The transformer that formats the logical lines that a repair wrote, and nothing else."""

from __future__ import annotations

import re
from typing import Any

import libcst as cst

from tapefix import limits
from tapefix.sources.lines import LINE_END
from tapefix.transforms.alignment import realigned
from tapefix.transforms.draft import Beside, Draft, Transformer, descendants
from tapefix.transforms.style import IndentWithTabs, Style

_SKIP = re.compile(r"#.*\bfmt:\s*skip")
_HEADED = (cst.If, cst.For, cst.While, cst.With, cst.FunctionDef, cst.ExceptHandler)
_AROUND_A_HEAD = {"leading_lines": (), "orelse": None, "decorators": (), "lines_after_decorators": ()}


class FormatLines(Transformer):
    """Writes what Black would in a file that follows Black. In any other, wraps what has grown too long."""

    def __init__(self, draft: Draft, style: Style) -> None:
        super().__init__(draft)
        self._style = style

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = super().on_leave(original_node, updated_node)
        is_line = isinstance(node, cst.SimpleStatementLine) and len(node.body) == 1
        if not is_line and not (isinstance(node, _HEADED) and isinstance(node.body, cst.IndentedBlock)):
            return node
        (origin,) = self.origins(node)
        if origin is None:
            return node
        draft = self.draft
        default = self.fragment.module.default_indent
        indent = "".join(
            each.indent or default for each, _ in self.path if isinstance(each, cst.IndentedBlock)
        )
        place = origin.anchor if isinstance(origin, Beside) else origin
        start, end = draft.source.offsets(place)
        old = None if isinstance(origin, Beside) else draft.find(origin, (cst.SimpleStatementLine, *_HEADED))
        old_indent = draft.indent_of(place)
        if old and old_indent == indent and _head(old).deep_equals(_head(node)):
            return node
        if old and draft.source.is_masked(start, end if is_line else start + 1):
            return node
        head = realigned(_head(old), _head(node)) if old else _head(node)
        text = _code(head)
        is_free = "\f" not in indent and not _SKIP.search(text) and not self._style.is_switched_off(start)
        if is_free and sum(map(text.count, "([{")) <= limits.FORMATTED_BRACKETS:
            head = self._formatted(head, indent, old and _head(old), old_indent)
        return self.inherit(original_node, _with_head(node, head))

    def _formatted(self, new: Any, indent: str, old: Any, old_indent: str) -> Any:
        if "\t" not in indent and len(indent) % 4 == 0:
            black = self._blackened(new, indent)
            if black and _code(black) == _code(new):
                return new
            was = self._blackened(old, old_indent) if black and old else None
            if black and (not old or (was and _code(was) == _code(old))) and self._style.is_black:
                return black
        limit, ending = self._style.line_length, _ending(new)
        if _width(new, indent) <= limit or (old and _width(old, old_indent) > limit):
            return new
        black = self._blackened(_ended(new, cst.TrailingWhitespace()), indent, skip_string_normalization=True)
        if not black or _code(black).count("\n") == 1 + isinstance(black, _HEADED):
            return new
        return _ended(black.visit(IndentWithTabs()) if "\t" in indent else black, ending)

    def _blackened(self, head: Any, indent: str, **settings: bool) -> Any:
        """A line or a header as Black writes it at an indentation, or None."""
        is_elif = isinstance(head, cst.If) and self.path[-1][1] == "orelse"
        before = (
            "try:\n    pass\n" if isinstance(head, cst.ExceptHandler) else "if _:\n    pass\nel" * is_elif
        )
        width = max(self._style.line_length - len(indent.expandtabs(4)), 1)
        text = self._style.blackened(before + _code(head), line_length=width, **settings)
        if text is None:
            return None
        black: Any = cst.parse_module(text.replace("\n", self.fragment.module.default_newline)).body[0]
        black = black.orelse if is_elif else black.handlers[0] if before else black
        return _ended(black, _ending(black).with_changes(newline=_ending(head).newline))


def _code(node: cst.CSTNode) -> str:
    return LINE_END.sub("\n", cst.Module([]).code_for_node(node))


def _width(head: cst.CSTNode, indent: str) -> int:
    """The length of the longest line, without comments."""
    code = _code(head)
    for comment in descendants(head, cst.Comment) if "#" in code else ():
        code = code.replace(comment.value + "\n", "\n")
    return max(len((indent + line).rstrip().expandtabs(4)) for line in code.split("\n"))


def _head(node: Any) -> Any:
    """A line without those above it, or a compound statement with only its header."""
    changes: dict[str, Any] = {name: value for name, value in _AROUND_A_HEAD.items() if hasattr(node, name)}
    if isinstance(node, _HEADED):
        changes["body"] = cst.IndentedBlock([cst.SimpleStatementLine([cst.Pass()])], _ending(node))
    return node.with_changes(**changes)


def _with_head(node: Any, head: Any) -> Any:
    changes = {name: getattr(node, name) for name in _AROUND_A_HEAD if hasattr(node, name)}
    if isinstance(node, _HEADED):
        changes["body"] = node.body.with_changes(header=_ending(head))
    return head.with_changes(**changes)


def _ending(node: Any) -> Any:
    """The comment and the line end that close a line or a header."""
    return node.body.header if isinstance(node, _HEADED) else node.trailing_whitespace  # type: ignore[attr-defined]


def _ended(node: Any, ending: cst.TrailingWhitespace) -> Any:
    if isinstance(node, _HEADED):
        return node.with_changes(body=node.body.with_changes(header=ending))
    return node.with_changes(trailing_whitespace=ending)
