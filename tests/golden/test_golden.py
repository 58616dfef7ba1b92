import re

import numpy as np
import pytest
from golden_cases import CASES
from oracle import agree, run

from tapefix.rules import NAMES

REPAIRED = [case for case in CASES if case.verdict in ("safe", "unsafe")]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


@each(CASES)
def test_report_repair_and_second_run(case, tmp_path):
    project = case.staged(tmp_path / "project")
    report = case.tapefix(project)
    assert report.output == (case.folder / "report.txt").read_bytes().decode()
    assert report.status == (case.verdict != "clean")
    assert not case.changed(report)
    assert [phrase for phrase in case.says if phrase not in report.output] == []

    safely = case.tapefix(project, "--write")
    assert case.changed(safely) == (case.files("expected") if case.verdict == "safe" else {})
    written = case.tapefix(project, "--write", "--unsafe-fixes")
    assert case.changed(written) == case.files("expected")
    assert bool(case.changed(written)) == (case in REPAIRED)

    again = case.tapefix(project, "--write", "--unsafe-fixes")
    assert again.files == written.files
    assert again.status == (case.verdict == "advice")


@each(REPAIRED)
def test_the_repair_keeps_the_loss_and_gives_the_true_gradient(case, tmp_path):
    reference = run(case.staged(tmp_path / "reference", "reference"), case.runner)
    assert not reference.error
    assert all(each is not None and np.isfinite(each).all() for each in reference.grads)
    assert any(each.any() for each in reference.grads)

    repaired = run(case.staged(tmp_path / "repaired", "expected"), case.runner)
    assert not repaired.error
    assert agree(repaired.grads, reference.grads)
    assert agree(repaired.loss, reference.loss)

    # Under `tf.function`, or with a loss that is no tensor, the original has no loss to compare.
    original = run(case.staged(tmp_path / "original"), case.runner)
    assert original.error or agree(repaired.loss, original.loss)


def test_every_static_rule_has_a_case():
    reports = "".join((case.folder / "report.txt").read_text("utf-8") for case in CASES)
    # `analysis-limit` needs a program too large to keep here. A run shows the others, in `tests/runtime`.
    assert set(NAMES) - set(re.findall(r"(?:error|warning)\[([\w-]+)\]", reports)) == {
        "disconnected",
        "non-finite-gradient",
        "broadcast-loss",
        "analysis-limit",
    }
