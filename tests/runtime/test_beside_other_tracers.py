"""`explain()` shares Python's trace function with real coverage and a real debugger."""

import io
import pdb
import runpy
import subprocess
import sys
import textwrap

import coverage
import pytest

import tapefix
from tapefix.runtime import GradientError
from tapefix.runtime.probe import limits

# Only a run can find this term, as the source does not say which function computes it.
PROGRAM = """\
import numpy as np
import tensorflow as tf


def penalty(w):
    size = getattr(np, "".join(["me", "an"]))(w * w)
    scaled = 0.1 * size
    return scaled


def step(pause=lambda: None):
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        extra = penalty(w)
        pause()
        extra = extra + 1
        loss = tf.reduce_sum(w) + extra
    if loss < 0:
        print("never")
    return tape.gradient(loss, w)
"""


@pytest.fixture
def program(write_files):
    path = write_files({"program.py": PROGRAM}) / "program.py"
    return path, runpy.run_path(str(path))["step"]


def lost_terms(step, *arguments):
    with pytest.raises(GradientError) as raised, tapefix.explain(raises=True):
        step(*arguments)
    return [finding.span.start.row for finding in raised.value.findings if "one term" in finding.message]


@pytest.mark.parametrize("core", ["ctrace", "pytrace", "sysmon"][: 2 + (sys.version_info >= (3, 12))])
@pytest.mark.parametrize("measured", [True, False])
def test_a_lost_term_is_found_under_coverage_which_loses_no_line(program, core, measured, monkeypatch):
    path, step = program
    monkeypatch.setenv("COVERAGE_CORE", core)
    meter = coverage.Coverage(data_file=None, config_file=False, include=str(path) if measured else __file__)
    with meter.collect():
        tracer = sys.gettrace()
        rows = lost_terms(step)
        assert sys.gettrace() == tracer
    assert rows == [6]
    lines = meter.get_data().lines(str(path)) or []
    assert sorted(lines) == [6, 7, 8, 11, 12, 13, 14, 15, 16, 17, 18, 20] * measured


def test_a_lost_term_fails_a_test_under_pytest_cov(program):
    path, _ = program
    test = """
        import program, tapefix

        def test_step():
            with tapefix.explain(raises=True):
                program.step()
    """
    path.with_name("test_step.py").write_text(textwrap.dedent(test))
    command = [sys.executable, "-m", "pytest", "--cov=.", "--cov-report=term-missing"]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cuts the gradient of one term of `loss`" in done.stdout
    assert [line.split()[-1] for line in done.stdout.splitlines() if line.startswith("program.py ")] == ["19"]


@pytest.fixture
def debug():
    """Makes a debugger that is given these commands."""
    tracer = sys.gettrace()
    yield lambda *commands: pdb.Pdb(
        stdin=io.StringIO("\n".join(commands) + "\n"), stdout=io.StringIO(), nosigint=True, readrc=False
    )
    pdb.Pdb(readrc=False).clear_all_breaks()
    sys.settrace(tracer)


def test_a_debugger_stops_and_steps_in_followed_lines_and_is_then_continued(program, debug):
    path, step = program
    debugger = debug(f"tbreak {path}:7", "continue", "next", "p scaled > 0", "continue")
    assert debugger.runcall(lost_terms, step) == [6]
    assert "-> return scaled" in debugger.stdout.getvalue()
    assert "True" in debugger.stdout.getvalue()


def test_a_breakpoint_that_hides_statements_is_no_pass(program, debug):
    with pytest.raises(GradientError, match="could not follow"), tapefix.explain(raises=True):
        program[1](debug("continue").set_trace)


def test_more_statements_than_are_followed_are_no_pass(program, monkeypatch):
    monkeypatch.setattr(limits, "STATEMENTS", 1)
    with pytest.raises(GradientError, match="could not follow"), tapefix.explain(raises=True):
        program[1]()
