"""`tapefix.explain()` as a tool for tests and notebooks, and the life of its hooks."""

import linecache
import runpy
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import constant_op

import tapefix
from tapefix.runtime import GradientError
from tapefix.runtime.probe import limits, observer
from tapefix.runtime.probe.patches import internal
from tapefix.runtime.recorded import judging

record = internal("eager.record")


def step(cut=False):
    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = tf.constant(np.square(w)) if cut else w * w
    return tape.gradient(loss, w)


def hooks():
    """Whether operations, and whether conversions, are being observed."""
    return bool(context.context().op_callbacks), hasattr(constant_op.convert_to_eager_tensor, "__wrapped__")


def test_it_prints_the_report_and_lets_the_block_finish(capsys):
    with tapefix.explain() as seen:
        slope = step(cut=True)
    assert slope is None
    assert "error[numpy-call]: `np.square` cuts" in seen.text
    assert capsys.readouterr().err.endswith(seen.text + "\n")


def test_it_can_raise():
    with pytest.raises(GradientError, match="np.square") as raised, tapefix.explain(raises=True):
        step(cut=True)
    assert [finding.code for finding in raised.value.findings] == ["numpy-call"]
    with tapefix.explain(raises=True) as seen:
        step()
    assert seen.tapes == 1


def test_an_assertion_on_a_block_with_no_tape_fails():
    with pytest.raises(GradientError, match="no tape"), tapefix.explain(raises=True):
        tf.square(2.0)


def test_the_error_that_a_none_leads_to_is_kept_as_the_cause():
    with pytest.raises(GradientError) as raised, tapefix.explain(raises=True):
        print(step(cut=True) * 2)
    assert isinstance(raised.value.__cause__, TypeError)


def test_calls_must_be_positive():
    with pytest.raises(tapefix.TapefixError, match="at least 1"), tapefix.explain(calls=0):
        pass


def test_everything_is_put_back():
    def state():
        return dict(vars(tf.GradientTape)), execute.execute, record.record_operation, sys.gettrace(), hooks()

    before = state()
    with tapefix.explain():
        step(cut=True)
        assert state() != before
    assert state() == before


def test_the_hooks_come_off_after_the_first_uses_and_go_on_for_a_new_tape():
    states = []
    with tapefix.explain(calls=2) as seen:
        for _ in range(4):
            step()
            states.append(hooks())
        step(cut=True)
    assert states == [(True, True)] * 2 + [(False, False)] * 2
    assert len(seen.findings) == 1


def test_the_hooks_come_off_after_the_first_calls_of_a_traced_tape():
    w, states = tf.Variable(2.0), []

    @tf.function
    def traced():
        with tf.GradientTape() as tape:
            loss = w * w
        return tape.gradient(loss, w)

    with tapefix.explain(calls=2):
        for _ in range(3):
            traced()
            states.append(hooks()[0])
    assert states == [True, False, False]


def test_the_hooks_come_off_during_long_work_without_a_tape(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_OPERATIONS", 5)
    with tapefix.explain() as seen:
        for _ in range(6):
            tf.square(2.0)
        assert hooks() == (False, False)
        step(cut=True)
    assert len(seen.findings) == 1


def test_a_block_inside_another_takes_over_and_hands_back():
    with tapefix.explain() as outer:
        with tapefix.explain() as inner:
            step(cut=True)
        assert not outer.findings
        step(cut=True)
    assert len(inner.findings) == len(outer.findings) == 1
    assert hooks() == (False, False)


def test_a_missing_hook_gets_one_line_and_the_block_runs(monkeypatch):
    monkeypatch.delattr(record, "record_operation")
    with tapefix.explain() as seen:
        slope = step()
    assert slope == 4.0
    assert seen.text == (
        f"tapefix cannot observe TensorFlow {tf.__version__}: "
        "tensorflow.python.eager.record.record_operation is missing"
    )
    with pytest.raises(tapefix.TapefixError, match="cannot observe"), tapefix.explain(raises=True):
        step()


def test_a_fault_while_observing_does_not_reach_the_program(monkeypatch):
    monkeypatch.setattr(observer, "record", lambda *_: 1 / 0)
    with tapefix.explain() as seen:
        slope = step()
        assert hooks() == (False, False)
    assert slope == 4.0
    assert "ZeroDivisionError" in seen.text


def test_a_fault_while_judging_one_record_is_no_pass(monkeypatch):
    monkeypatch.setattr(judging, "build", lambda *_: 1 / 0)
    w = tf.Variable(2.0)
    with (
        pytest.raises(GradientError, match="not searched for cuts.*ZeroDivision"),
        tapefix.explain(raises=True),
    ):
        with tf.GradientTape() as tape:
            loss = w * tf.stop_gradient(w)
        tape.gradient(loss, w)


def test_it_works_beside_tensorflows_own_callback():
    with tapefix.explain(raises=True):
        tf.debugging.enable_check_numerics()
        try:
            assert tf.function(lambda x: x + 1)(tf.constant(1.0)) == 2
            step()
        finally:
            tf.debugging.disable_check_numerics()


def test_a_notebook_cell_is_quoted_from_memory(monkeypatch):
    name = "<ipython-input-3-abc>"
    cell = "with tf.GradientTape() as t:\n    é = tf.constant(np.exp(w))\nt.gradient(é, w)\n"
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(keepends=True), name))
    with tapefix.explain() as seen:
        exec(compile(cell, name, "exec"), {"tf": tf, "np": np, "w": tf.Variable(1.0)})
    assert "2 |     é = tf.constant(np.exp(w))\n  |                     ^^^^^^^^^ " in seen.text


def test_a_file_that_was_edited_since_the_last_block_is_read_afresh(tmp_path):
    path = tmp_path / "edited.py"
    block = "with tf.GradientTape() as t:\n    a = hidden(w * w)\n    b = w[0] + a\nt.gradient(b, w)\n"
    for row in (2, 9):
        path.write_text("\n" * (row - 2) + block)
        with tapefix.explain(quiet=True) as seen:
            runpy.run_path(str(path), {"tf": tf, "hidden": np.mean, "w": tf.Variable([1.0, 2.0])})
        assert [(each.code, each.span.start.row) for each in seen.findings] == [("numpy-call", row)]


def test_copies_of_one_file_are_told_apart(write_files):
    text = "with tf.GradientTape() as t:\n    loss = tf.constant(np.sum(w * w))\nt.gradient(loss, w)\n"
    head = "import numpy as np\nimport tensorflow as tf\nw = tf.Variable([1.0])\n"
    folder = write_files(dict.fromkeys(["a.py", "b.py"], head + text))
    with tapefix.explain(quiet=True) as seen:
        for name in ("a.py", "b.py"):
            runpy.run_path(str(folder / name))
    assert [each.span.path.name for each in seen.findings if each.fix] == ["a.py", "b.py"]


def test_an_ignore_comment_is_honoured():
    x = tf.constant(1.0)
    with tapefix.explain(raises=True) as seen:
        with tf.GradientTape() as tape:
            y = x * x
        tape.gradient(y, x)  # tapefix: ignore[unwatched-source]
    assert seen.tapes == 1


def test_a_tape_that_is_never_differentiated_is_no_pass():
    with pytest.raises(GradientError, match="No gradient"), tapefix.explain(raises=True), tf.GradientTape():
        tf.square(2.0)


def test_a_function_that_was_traced_before_shows_its_tape_to_each_block():
    w = tf.Variable(2.5)

    @tf.function
    def traced():
        with tf.GradientTape() as tape:
            loss = tf.floor(w)
        return tape.gradient(loss, w)

    traced()
    for _ in range(2):
        with tapefix.explain() as seen:
            traced()
        assert [finding.code for finding in seen.findings] == ["not-differentiable"]
    traces = traced.experimental_get_tracing_count()
    traced()
    assert traced.experimental_get_tracing_count() == traces


def test_a_second_fit_shows_its_tape():
    model = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x, y = np.eye(2), np.ones((2, 1))
    model.fit(x, y, verbose=0)
    with tapefix.explain(raises=True) as seen:
        model.fit(x, y, verbose=0)
    assert seen.tapes == 1


def test_quiet_prints_nothing(capsys):
    with tapefix.explain(quiet=True) as seen:
        step(cut=True)
    assert seen.findings and not capsys.readouterr().err
