"""What `import tapefix` offers."""

import json
import subprocess
import sys

import pytest

import tapefix


def test_importing_the_package_imports_nothing_else():
    code = "import sys; before = set(sys.modules); import tapefix; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "tapefix\n"


def test_every_public_name_exists_and_no_other():
    assert all(callable(getattr(tapefix, name)) for name in tapefix.__all__)
    assert set(tapefix.__all__) <= set(dir(tapefix)) and not hasattr(tapefix, "chek")


def test_check_reads_the_projects_settings_unless_given_others(project):
    (finding,) = tapefix.check().findings
    assert (finding.code, finding.span.path, finding.span.start) == (
        "numpy-call",
        project / "losses.py",
        (8, 33),
    )
    (project / "pyproject.toml").write_text("[tool.tapefix]\nignore = ['numpy-call']\n")
    assert tapefix.check("train.py", project / "losses.py").findings == ()
    assert len(tapefix.check(config=tapefix.Config()).findings) == 1


def test_fix_writes_only_when_told_to(project, repaired):
    repairs = tapefix.fix(project)
    assert (len(repairs.repaired), repairs.report.findings) == (1, ())
    assert (project / "losses.py").read_text() != repaired
    repairs.write()
    assert (project / "losses.py").read_text() == repaired


def test_text_in_memory_stands_in_for_its_file(project, repaired):
    text = (project / "losses.py").read_text()
    assert tapefix.check_text(repaired, "losses.py").findings == ()
    assert tapefix.fix_text("\ufeff" + text, "losses.py") == "\ufeff" + repaired
    assert tapefix.fix_text("a = 1") == "a = 1"
    assert (project / "losses.py").read_text() == text


def test_text_with_no_name_is_checked_alone(project, script):
    (project / "pyproject.toml").write_text("[tool.tapefix]\nignore = ['numpy-call']\n")
    assert [finding.code for finding in tapefix.check_text(script).findings] == ["numpy-call"]
    assert tapefix.check_text((project / "train.py").read_text()).findings == ()


def test_a_notebook_in_memory_is_its_json(tmp_path, script):
    document = json.dumps({"cells": [{"cell_type": "code", "source": script}]})
    assert json.loads(tapefix.fix_text(document, tmp_path / "a.ipynb"))["cells"][0][
        "source"
    ] == tapefix.fix_text(script)
    assert "tf.norm" in tapefix.fix_text(script)


def test_a_missing_path_raises(project):
    with pytest.raises(tapefix.TapefixError, match="gone.py: no such file"):
        tapefix.check("gone.py")
