"""What an ignore comment covers, when it is reported as unused, and how one is added."""

import ast
from pathlib import Path

import pytest

from tapefix.config import Config
from tapefix.findings import Finding
from tapefix.sources import Source, Workspace
from tapefix.suppressions import apply_suppressions, ignore_edit, is_suppressed

PATH = Path("/project/train.py")
IGNORE = "# tapefix: ignore[numpy-call]"


def cut(source):
    """A finding on the one call of `np.sum`."""
    (call,) = (
        n for n in ast.walk(source.tree) if isinstance(n, ast.Call) and ast.unparse(n.func) == "np.sum"
    )
    return Finding("numpy-call", "error", "cut", source.span(call))


def remaining(source, **settings):
    workspace = Workspace().with_sources([source])
    return [
        f.message for f in apply_suppressions([cut(source)], workspace, Config(**settings), [source.path])
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"np.sum(x)  {IGNORE}",
        "np.sum(x)  #tapefix:ignore\r\n",
        "np.sum(x)  # noqa # tapefix: ignore [disconnected, numpy-call] a baseline\n",
        f"{IGNORE}\n# because\na = f(\n  np.sum(x),\n)\n",
        f"a = f(  {IGNORE}\n  np.sum(x),\n)\n",
        f"a = f(\n  np.sum(x),\n)  {IGNORE}\n",
        f"a = f(\n  np.sum(x),  {IGNORE}\n)\n",
        f"a = f(\n  {IGNORE}\n  np.sum(x),\n)\n",
        f"a = np.sum(x) + \\\n  b  {IGNORE}\n",
        "np.sum(x)\n# tapefix: ignore-file\n",
        "# tapefix: ignore-file[numpy-call]\n\nnp.sum(x)\n",
    ],
)
def test_the_finding_is_ignored_and_the_comment_is_used(text):
    source = Source.from_text(PATH, text)
    assert remaining(source, strict=True) == []
    assert is_suppressed(source, cut(source).span, "numpy-call")


@pytest.mark.parametrize(
    "text",
    [
        "np.sum(x)  # tapefix: ignore[round-trip]\n",
        "np.sum(x)  # tapefix: ignore[numpy-call\n",
        "np.sum(x)  # tapefix: ignored once\n",
        f"np.sum(x, '{IGNORE}')\n",
        "'''\n# tapefix: ignore-file\n'''\nnp.sum(x)\n",
        f"a  {IGNORE}\nnp.sum(x)\nb  {IGNORE}\n",
        f"{IGNORE}\n\nnp.sum(x)\n",
        f"if a:  {IGNORE}\n  np.sum(x)\n",
        f"a = f(\n  b,  {IGNORE}\n  np.sum(x),\n)\n",
        "# tapefix: ignore-file[round-trip]\nnp.sum(x)\n",
    ],
)
def test_the_finding_stays(text):
    assert remaining(Source.from_text(PATH, text)) == ["cut"]


def test_in_a_notebook_a_line_comment_stays_in_its_cell_and_a_file_comment_does_not():
    path = PATH.with_suffix(".ipynb")
    assert remaining(Source.from_cells(path, [IGNORE, "np.sum(x)"])) == ["cut"]
    assert remaining(Source.from_cells(path, ["!echo '", f"%time np.sum(x) {IGNORE}"])) == []
    assert remaining(Source.from_cells(path, ["np.sum(x)", "# tapefix: ignore-file"])) == []


@pytest.mark.parametrize(
    "text, protected",
    [
        ("np.sum(x)  # tapefix: ignore[round-trip]", True),
        ("np.sum(x)\n# tapefix: ignore-file", True),
        ("np.sum(x)\n# tapefix: ignore-file[keras-watch]", False),
    ],
)
def test_lines_that_no_repair_may_rewrite(text, protected):
    source = Source.from_text(PATH, text)
    assert is_suppressed(source, cut(source).span, None) is protected


@pytest.mark.parametrize(
    "comment, messages",
    [
        ("ignore", ["the comment ignores nothing on this line"]),
        ("ignore[]", ["the comment ignores nothing on this line"]),
        ("ignore[round-trip]", ["there is no `round-trip` to ignore on this line"]),
        ("ignore-file[numpy-call, round-trip]", ["there is no `round-trip` to ignore in this file"]),
        ("ignore[numpy_call]", ["unknown rule `numpy_call`; did you mean `numpy-call`?"]),
        ("ignore[round-trip, unused-ignore]", []),
        ("ignore[disconnected, non-finite-gradient, zero-gradient, broadcast-loss, untrained-variable]", []),
    ],
)
def test_a_comment_that_does_nothing_is_reported_only_under_strict(comment, messages):
    source = Source.from_text(PATH, f"np.sum(x)  {IGNORE}\nb  # tapefix: {comment}\n")
    assert remaining(source, strict=True) == messages
    assert remaining(source) == []


def test_a_comment_for_a_rule_that_is_switched_off_is_not_called_unused():
    source = Source.from_text(
        PATH, f"np.sum(x)  {IGNORE}\nb  # tapefix: ignore[round-trip]\nc  # tapefix: ignore"
    )
    assert remaining(source, strict=True, ignore=frozenset({"round-trip"})) == []


@pytest.mark.parametrize(
    "text, wanted",
    [
        ("np.sum(x)", f"np.sum(x)  {IGNORE}"),
        ("np.sum(x)  # why \r\nb\r\n", f"np.sum(x)  # why  {IGNORE} \r\nb\r\n"),
        (
            "np.sum(x)  # tapefix: ignore[round-trip]\n",
            "np.sum(x)  # tapefix: ignore[round-trip, numpy-call]\n",
        ),
        ("f(\n  np.sum(x),\n)\n", f"f(\n  np.sum(x),  {IGNORE}\n)\n"),
        ("np.sum(x) + \\\n  b\n", f"np.sum(x) + \\\n  b  {IGNORE}\n"),
        ("f(np.sum(x), '''\n''',\n  b)\n", f"f(np.sum(x), '''\n''',\n  b)  {IGNORE}\n"),
    ],
)
def test_an_added_comment_ignores_the_finding_and_keeps_the_program(text, wanted):
    source = Source.from_text(PATH, text)
    edited = source.edited([ignore_edit(source, cut(source))])
    assert edited.text == wanted
    assert remaining(edited) == []
    assert ast.dump(edited.tree) == ast.dump(source.tree)
