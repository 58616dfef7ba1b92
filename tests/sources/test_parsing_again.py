"""After an edit, a tree that shares statements with the last one is the tree that Python gives."""

import ast
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tapefix.sources import Source, Unreadable

PATH = Path("/no/such/main.py")
STATEMENTS = [
    "a = 1\n",
    "a; b\r\n",
    "a = (\n1); b\n",
    "a = 1 \\\n\n",
    "a = 1; \\\nb\n",
    "# note\n\n",
    "@a\ndef f():\n    pass\n",
    "@(\na)\nclass A: pass\n",
    "if a:\n    b\n",
    "'''\na\n'''\n",
]
LINES = [
    "",
    "\n",
    "+ 2\n",
    "c\n",
    "c\nd\n",
    "    c\n",
    "else: c\n",
    "@c\n",
    "'''\n",
    "(\n",
    ")\n",
    "c \\\n",
    "c",
]


def dump(source):
    try:
        return ast.dump(source.tree, include_attributes=True)
    except Unreadable as error:
        return error.reason, error.span


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=6), st.data())
def test_the_tree_is_that_of_the_whole_text(statements, data):
    lines = "".join(statements).splitlines(keepends=True)
    earlier = Source.from_text(PATH, "".join(lines))
    for _ in range(data.draw(st.integers(1, 2))):
        lines[data.draw(st.integers(0, len(lines) - 1))] = data.draw(st.sampled_from(LINES))
    edited = Source.from_text(PATH, "".join(lines))
    edited.parse_after(earlier)
    assert dump(edited) == dump(Source.from_text(PATH, "".join(lines)))


def test_only_the_edited_statement_is_new():
    earlier = Source.from_text(PATH, "a = 1\nb = 2\nc = 3\n")
    edited = Source.from_text(PATH, "a = 1\nb = 20\nc = 3\n")
    edited.parse_after(earlier)
    assert [new is old for new, old in zip(edited.tree.body, earlier.tree.body, strict=True)] == [
        True,
        False,
        True,
    ]
