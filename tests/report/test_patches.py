"""Patches are judged by `git apply`, which must leave exactly the bytes that a write would."""

import codecs
import json
import subprocess

import pytest

from tapefix.report.diff import patch_folder, render_diff, render_patch
from tapefix.sources import Source

CODE = "a = 1\nb = np.sum(x)\nc = 3\n"
NOTEBOOK = {"cells": [{"cell_type": "markdown"}, {"cell_type": "code", "source": CODE.splitlines(True)}]}
FILES = {
    "plain.py": CODE.encode(),
    "crlf.py": CODE.replace("\n", "\r\n").encode(),
    "cr.py": CODE.replace("\n", "\r").encode(),
    "mixed.py": b"a = 1\r\nb = np.sum(x)\n\x0c\nc = 3\r\n",
    "edited_line_unended.py": b"a = 1\nb = np.sum(x)",
    "last_line_unended.py": CODE.rstrip().encode(),
    "bom.py": codecs.BOM_UTF8 + b"b = np.sum(x)\n",
    "latin.py": b"# coding: latin-1\nb = np.sum(x)  # \xe9\x85\n",
    "like_a_header.py": b"'''\n-- a/x\n++ b/x\n'''; np.sum(x)\n",
    "my code/a b.py": CODE.encode(),
    "损失/é.py": CODE.encode(),
    'tab\tquote"slash\\line\n.py': CODE.encode(),
    "not utf-8 \udce9.py": CODE.encode(),
    "jupyter.ipynb": json.dumps(NOTEBOOK, indent=1).encode(),
    "one line.ipynb": json.dumps(NOTEBOOK).encode(),
}


def change(path):
    source = Source.from_bytes(path, path.read_bytes())
    start = source.text.index("np.sum")
    return source, source.edited([source.edit(start, start + 6, "tf.norm")])


def git_apply(patch, folder):
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    "repository", [None, "project", "."], ids=["no repository", "its top", "a subfolder"]
)
def test_git_applies_the_patch_byte_for_byte(write_files, monkeypatch, repository):
    top = write_files({f"project/{name}": data for name, data in FILES.items()})
    root = top / "project"
    monkeypatch.chdir(root)
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=top / repository, check=True)
    git_apply(render_patch([change(root / name) for name in FILES]), root)
    for name, data in FILES.items():
        assert (root / name).read_bytes() == data.replace(b"np.sum", b"tf.norm"), name


def test_a_symlink_is_patched_at_its_target(write_files, here):
    write_files({"real/a.py": CODE})
    (here / "link.py").symlink_to("real/a.py")
    git_apply(render_patch([change(here / "link.py")]), here)
    assert (here / "link.py").is_symlink() and "tf.norm" in (here / "real/a.py").read_text()


def test_a_patch_for_another_project_applies_at_its_root(write_files, monkeypatch):
    top = write_files({"project/pyproject.toml": "", "project/src/a.py": CODE, "elsewhere/x": ""})
    monkeypatch.chdir(top / "elsewhere")
    changes = [change(top / "project/src/a.py")]
    assert patch_folder(changes) == top / "project"
    git_apply(render_patch(changes), top / "project")
    assert "tf.norm" in (top / "project/src/a.py").read_text()


def test_a_notebook_is_shown_by_cell_on_a_terminal_and_above_its_patch(write_files, here):
    changes = [change(write_files(FILES) / "one line.ipynb")]
    shown = """\
--- a/one line.ipynb:cell 2
+++ b/one line.ipynb:cell 2
@@ -1,3 +1,3 @@
 a = 1
-b = np.sum(x)
+b = tf.norm(x)
 c = 3
"""
    assert render_diff(changes, color=False) == shown
    assert render_patch(changes).decode().startswith("".join(f"# {line}\n" for line in shown.splitlines()))


def test_on_a_terminal_the_diff_is_coloured_and_the_code_stays_text(write_files, here):
    write_files({"a.py": "np.sum(x)  # \x1b[2J\r\n"})
    assert render_diff([change(here / "a.py")], color=True).splitlines()[3:] == [
        "\x1b[31m-np.sum(x)  # \\x1b[2J\x1b[0m",
        "\x1b[32m+tf.norm(x)  # \\x1b[2J\x1b[0m",
    ]
