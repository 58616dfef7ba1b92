"""The work of judging grows in step with the program. It is counted in calls, not timed."""

import sys

import pytest
from expectations import report, script, step

from tapefix.driver import examination

HELPERS = """
def unit(z):
    return z / np.linalg.norm(z)

def error(z):
    return tf.reduce_mean(tf.square(unit(z) - y))
"""


def lines(template, count):
    return "".join(f"\n{template.format(i=i)}" for i in range(count))


def many_tapes(count):
    tape = "with tf.GradientTape() as t:\n    loss = error(model(x + {i}))\nt.gradient(loss, model.weights)"
    return script(HELPERS + lines(tape, count))


def many_terms(count):
    return step("\nz = model(x)\nloss = tf.norm(z)" + lines("loss += np.sum(z + {i})", count))


def one_long_numpy_sum(count):
    return step("\nz = model(x)\nloss = 0" + lines("loss = np.tanh(loss) + np.sum(z + {i})", count))


def many_mixed_cuts(count):
    return step(
        "\nloss = model(x)" + lines("loss = tf.tanh(loss) * model(x + {i}).numpy() / np.std(loss)", count)
    )


def many_masks(count):
    return step("\nloss = model(x)" + lines("loss = loss * tf.cast(loss > {i}, tf.float32)", count))


def calls_to_judge(program, monkeypatch):
    calls, judge = 0, examination.judge

    def count(frame, event, argument):
        nonlocal calls
        calls += event == "call"

    def counted(*arguments):
        sys.setprofile(count)
        try:
            return judge(*arguments)
        finally:
            sys.setprofile(None)

    with monkeypatch.context() as patch:
        patch.setattr(examination, "judge", counted)
        report(program)
    return calls


@pytest.mark.parametrize("program", [many_tapes, many_terms, one_long_numpy_sum, many_mixed_cuts, many_masks])
def test_twice_the_program_takes_about_twice_the_work(program, monkeypatch):
    small, large = (calls_to_judge(program(count), monkeypatch) for count in (64, 128))
    assert small < large < 2.6 * small


def test_every_one_of_many_merging_cuts_is_an_error():
    findings = report(one_long_numpy_sum(100)).findings
    assert [finding.severity for finding in findings] == ["error"] * 100


def test_a_helper_that_many_tapes_share_is_one_finding():
    (finding,) = report(many_tapes(200)).findings
    assert sum(each.role == "tape" for each in finding.related) == 200
