"""A small language for the tests of transforms: name a node by its text, and see what a file becomes."""

import ast
import textwrap
from pathlib import Path

from tapefix.repair.changes import Replace, Wrap
from tapefix.sources import Source
from tapefix.transforms import check_rendered, render

NOWHERE = Path("/no/such/project")


class File:
    def __init__(self, text, path=NOWHERE / "main.py"):
        if isinstance(text, list):
            self.source = Source.from_cells(path.with_suffix(".ipynb"), text)
        else:
            self.source = Source.from_text(path, block(text))

    def expr(self, text, nth=0):
        """The nth expression that reads as `text`, whatever its layout."""
        wanted = ast.unparse(ast.parse(f"_[{text}]").body[0].value.slice)
        found = [n for n in _in_order(self.source.tree) if isinstance(n, ast.expr)]
        return [n for n in found if ast.unparse(n) == wanted][nth]

    def stmt(self, start, nth=0):
        found = [n for n in _in_order(self.source.tree) if isinstance(n, ast.stmt)]
        return [n for n in found if self.source.segment(n).startswith(start)][nth]

    def replace(self, text, template, **holes):
        return Replace(self.expr(text), template, self.holes(self.expr(text), holes))

    def wrap(self, text, template, **holes):
        return Wrap(self.expr(text), template, self.holes(self.expr(text), holes))

    def holes(self, node, holes):
        inside = set(ast.walk(node))

        def find(text):
            wanted = ast.unparse(self.expr(text))
            nearest = [n for n in _in_order(node) if isinstance(n, ast.expr) and ast.unparse(n) == wanted]
            return nearest[0] if set(nearest) & inside else self.expr(text)

        return {name: find(text) for name, text in holes.items()}

    def after(self, *changes, **options):
        edits = render(self.source, changes, **options)
        assert edits == sorted(edits, key=lambda edit: edit.span.order)
        after = self.source.edited(edits)
        check_rendered(self.source, after)
        return list(after.cells) if after.is_notebook else after.text


def _in_order(node):
    yield node
    for child in ast.iter_child_nodes(node):
        yield from _in_order(child)


def block(text):
    """The text of an indented triple-quoted string."""
    return textwrap.dedent(text[1:]) if text.startswith("\n ") else text
