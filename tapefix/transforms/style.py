"""A file's style as Black sees it. This is the one place where Black is called."""

from __future__ import annotations

import ast
import json
import re
from functools import cached_property, lru_cache
from typing import Any

import black
import libcst as cst
from black.const import DEFAULT_LINE_LENGTH
from black.files import find_pyproject_toml, parse_pyproject_toml
from black.mode import Mode, Preview, TargetVersion

from tapefix import limits
from tapefix.sources import Source
from tapefix.sources.lines import LINE_END, split_lines

_SWITCH = re.compile(r"#\s*(?:fmt:\s*(off|on)|yapf:\s*(disable|enable))\b")
_MODERN = re.compile(r"""[ (=\[]f["']|__future__ import annotations|^ +\*+\w.*,\r?$""", re.MULTILINE)


class Style:
    """The settings that Black would use for a file, and whether the file follows them."""

    def __init__(self, source: Source) -> None:
        self._source = source
        try:
            found = find_pyproject_toml((str(source.path),))
            table = parse_pyproject_toml(found) if found else {}
            self.line_length = int(table.get("line_length", DEFAULT_LINE_LENGTH))
        except (OSError, ValueError, TypeError, AttributeError):
            table, self.line_length = {}, DEFAULT_LINE_LENGTH
        # Black infers the versions from a whole file, and they decide the comma after `*args`.
        if not table.get("target_version") and _MODERN.search(source.text):
            table["target_version"] = ["py38", "py312"]
        self._table = table

    def blackened(self, text: str, **settings: object) -> str | None:
        """Text as Black formats it, with line feeds. `settings` override the project's."""
        table = {**self._table, "line_length": self.line_length, **settings}
        return _blackened(LINE_END.sub("\n", text), json.dumps(table, default=str))

    def is_switched_off(self, offset: int) -> bool:
        """Whether a comment above tells formatters to keep out."""
        passed = _SWITCH.findall(self._source.text, 0, offset)
        return bool(passed) and "".join(passed[-1]) in ("off", "disable")

    @cached_property
    def is_black(self) -> bool:
        """Whether Black would leave the file as it is."""
        source = self._source
        sample = split_lines(source.text)[: self._sample_lines()]
        texts = ["".join(sample)]
        if source.is_notebook:
            starts = (source.offsets(each)[0] for each in source.tree.body if each.lineno <= len(sample))
            cells = [cell for cell in set(map(source.cell_around, starts)) if not source.is_masked(*cell)]
            texts = [source.text[start:end].strip("\r\n") + "\n" for start, end in cells]
        return all(self.blackened(text) == LINE_END.sub("\n", text) for text in texts)

    def _sample_lines(self) -> int | None:
        """The last line of a statement near the sample's end, where the file can be cut and still parse."""
        block = self._source.tree.body
        while statement := next(
            (each for each in block if (each.end_lineno or 0) > limits.STYLE_LINES), None
        ):
            if not isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.With | ast.For | ast.If):
                return statement.end_lineno
            if (statement.body[-1].end_lineno or 0) <= limits.STYLE_LINES:
                return statement.body[-1].end_lineno
            block = statement.body
        return None

    def function(self, code: str) -> Any:
        """A new top-level function, at the project's line length."""
        line_end = LINE_END.search(self._source.text)
        code = self.blackened(code) or code
        function = cst.parse_module(code.replace("\n", line_end[0] if line_end else "\n")).body[0]
        return function.visit(IndentWithTabs()) if re.search(r"(?m)^\t", self._source.text) else function


class IndentWithTabs(cst.CSTTransformer):
    """Turns the four spaces by which Black indents a continued line into a tab."""

    def leave_ParenthesizedWhitespace(self, original_node: Any, updated_node: Any) -> Any:
        spaces = updated_node.last_line.value
        return updated_node.with_changes(last_line=cst.SimpleWhitespace(spaces.replace("    ", "\t")))


@lru_cache(maxsize=256)
def _blackened(text: str, settings: str) -> str | None:
    table = json.loads(settings)
    try:
        mode = Mode(
            target_versions={TargetVersion[each.upper()] for each in table.get("target_version", ())},
            line_length=table["line_length"],
            string_normalization=not table.get("skip_string_normalization"),
            magic_trailing_comma=not table.get("skip_magic_trailing_comma"),
            preview=bool(table.get("preview") or table.get("unstable")),
            unstable=bool(table.get("unstable")),
            enabled_features={Preview[each] for each in table.get("enable_unstable_feature", ())},
        )
        return black.format_str(text, mode=mode)
    except Exception:  # Black promises no API, and a repair is still right without its formatting.
        return None
