"""A file's text, places in it, and edits that change nothing else."""

import ast
import codecs
import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tapefix.findings import Position, TapefixError
from tapefix.limits import CODE_CHARACTERS
from tapefix.sources import Source, Unreadable

PATH = Path("/project/train.py")

SAVED = {
    "plain": (b"a = 1\nb = np.sum(x)\n", (2, 5)),
    "crlf": (b"a = 1\r\nb = np.sum(x)\r\n", (2, 5)),
    "cr": (b"a = 1\rb = np.sum(x)\r", (2, 5)),
    "mixed": (b"a = 1\r\n\n\rb = np.sum(x)\n", (4, 5)),
    "no final newline": (b"b = np.sum(x)", (1, 5)),
    "bom": (codecs.BOM_UTF8 + b"b = np.sum(x)\n", (1, 5)),
    "tabs": (b"if a:\n\tb = np.sum(x)\n", (2, 6)),
    "form feed": (b"\x0c\n\x0cb = np.sum(x)\n", (2, 6)),
    "separators in a string": ("a = '\u2028\x85\x1c'\nb = np.sum(x)\n".encode(), (2, 5)),
    "emoji": ("é = '😀', np.sum(x)\n".encode(), (1, 10)),
    "latin-1": ("# coding: latin-1\né = 'ü', np.sum(x)\n".encode("latin-1"), (2, 10)),
    "coding on line 2": ("#!python\n# -*- coding: cp1252 -*-\nb = np.sum(x) # €\n".encode("cp1252"), (3, 5)),
    "gbk": ("# coding=gbk\n损失 = np.sum(x)\n".encode("gbk"), (2, 6)),
    "two spellings of a character": (b"# coding: cp932\nb = '\x87\x90', np.sum(x) # \x81\xe0\n", (2, 10)),
}


def first_call(source):
    return next(node for node in ast.walk(source.tree) if isinstance(node, ast.Call))


@pytest.mark.parametrize("data, start", SAVED.values(), ids=SAVED)
def test_places_count_characters(data, start):
    source = Source.from_bytes(PATH, data)
    span = source.span(first_call(source))
    assert (span.start, span.end) == (start, (start[0], start[1] + 9))
    assert source.segment(first_call(source)) == "np.sum(x)"
    assert source.offsets_of(span) == source.offsets(first_call(source))
    assert source.line(span.start.row)[span.start.column - 1 :].startswith("np.sum(x)")


@pytest.mark.parametrize("data", [data for data, _ in SAVED.values()], ids=SAVED)
def test_an_edit_changes_only_its_own_bytes(data):
    source = Source.from_bytes(PATH, data)
    edited = source.edited([source.edit(*source.offsets(first_call(source)), "tf.reduce_sum(x)")])
    assert source.to_bytes() == data
    assert edited.to_bytes() == data.replace(b"np.sum", b"tf.reduce_sum")
    assert edited.segment(first_call(edited)) == "tf.reduce_sum(x)"


def test_an_insertion_at_the_start_goes_after_the_byte_order_mark():
    source = Source.from_bytes(PATH, codecs.BOM_UTF8 + b"a\n")
    assert source.edited([source.edit(0, 0, "b\n")]).to_bytes() == codecs.BOM_UTF8 + b"b\na\n"


def test_equal_edits_count_once_and_insertions_keep_their_order():
    source = Source.from_text(PATH, "x\n")
    edits = [source.edit(0, 1, "y"), source.edit(0, 0, "b"), source.edit(0, 0, "a"), source.edit(0, 1, "y")]
    assert source.edited(edits).text == "bay\n"


def test_overlapping_edits_are_refused():
    source = Source.from_text(PATH, "abcd\n")
    with pytest.raises(TapefixError, match="overlap"):
        source.edited([source.edit(0, 2, "x"), source.edit(1, 3, "y")])


def test_an_edit_of_another_file_is_refused():
    other = Source.from_text(PATH.with_name("other.py"), "a\n")
    with pytest.raises(TapefixError, match="another file"):
        Source.from_text(PATH, "a\n").edited([other.edit(0, 1, "b")])


def test_an_edit_that_the_encoding_cannot_hold_is_refused():
    source = Source.from_bytes(PATH, b"# coding: latin-1\na\n")
    with pytest.raises(TapefixError, match="encoding"):
        source.edited([source.edit(18, 19, "λ")])


def test_text_from_an_editor_is_saved_in_its_declared_encoding():
    assert Source.from_text(PATH, "# coding: latin-1\né\n").to_bytes() == b"# coding: latin-1\n\xe9\n"
    assert Source.from_text(PATH, "# coding: half-typ\né\n").text.endswith("é\n")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("a é😀\r\n\x0c"), st.data())
def test_offsets_and_spans_convert_both_ways(text, data):
    source = Source.from_text(PATH, text)
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    assert source.offsets_of(source.span_between(start, end)) == (start, end)
    assert source.edited([source.edit(start, end, "é\n")]).text == text[:start] + "é\n" + text[end:]


UNREADABLE = {
    "python 2": (b"a = 1\nprint 'x'\n", "Python 2", 2),
    "newer syntax": (b"a = 1\nb = a ?? 2\n", "not valid Python 3.", 2),
    "binary": (b"\x7fELF\x00\x01", "null bytes", 1),
    "utf-16": ("a = 1\n".encode("utf-16"), "save it as UTF-8", 1),
    "latin-1 with no coding line": (b"a = 1\n# caf\xe9\n", "0xe9 is not valid utf-8", 2),
    "unknown coding": (b"# coding: klingon\n", "klingon", 1),
    "a codec that is no encoding": (b"# coding: hex\n", "`coding:` line", 1),
    "deep brackets": (b"(" * 5000 + b")" * 5000, "nested too deeply", 1),
    "deep operators": (b"-" * 100_000 + b"1", "nested too deeply", 1),
    "long chain": (b"a" + b"+a" * 30_000, "nested too deeply", 1),
    "just too deep": (b"a\nb = c" + b"[0]" * 1010, "limit is 1,000 levels", 2),
    "too deep on short lines": (b"(a" + b"\n.b" * 1010 + b")", "limit is 1,000 levels", 1),
    "too large": (b"#" * (CODE_CHARACTERS + 1), "limit of 8 MiB", 1),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_says_why_in_one_line(name):
    data, reason, row = UNREADABLE[name]
    with pytest.raises(Unreadable) as raised:
        ast.dump(Source.from_bytes(PATH, data).tree)
    assert reason in raised.value.reason
    assert "\n" not in str(raised.value)
    assert raised.value.span.start.row == row


def test_depth_within_the_limit_and_any_breadth_are_read():
    assert len(Source.from_text(PATH, "a" + "+a" * 990 + "\n[" + "a," * 9000 + "]").tree.body) == 2


def test_parsing_prints_no_warning(recwarn):
    assert Source.from_text(PATH, "a = '\\d' if 1else 2\n").tree.body
    assert not recwarn


def test_sources_and_errors_can_cross_to_another_process():
    source = Source.from_text(PATH, "f(x)\n")
    assert source.tree is source.tree
    copy = pickle.loads(pickle.dumps(source))
    assert copy.segment(first_call(copy)) == "f(x)"
    error = pickle.loads(pickle.dumps(Unreadable.at(PATH, "why", 3, 4)))
    assert (error.reason, error.span.start) == ("why", Position(3, 4))
