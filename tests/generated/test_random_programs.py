import collections

import pytest
from long_run import judged
from oracle import agree
from program_recipes import Recipe, Stage
from program_steps import NUMPY_REDUCTIONS, NUMPY_STEPS, TENSORFLOW_REDUCTIONS, TENSORFLOW_STEPS
from program_text import program, reference
from program_trials import minimised, reproduction, run, trial

import tapefix

COUNT = 80


def test_random_programs_come_to_no_harm():
    results = list(judged(COUNT, first_seed=0))
    for recipe, verdict in results:
        if verdict.fault:
            pytest.fail(f"{verdict.fault}\n{reproduction(*minimised(recipe, verdict))}", pytrace=False)
    # Doing nothing does no harm either.
    outcomes = collections.Counter(verdict.outcome for _, verdict in results)
    assert outcomes["works"] >= COUNT // 10
    assert outcomes["repaired safely"] >= COUNT // 3
    assert outcomes["discarded"] <= COUNT // 5


def test_each_step_has_the_value_of_its_reference_and_cuts_if_it_says_so(tmp_path):
    last = Stage(TENSORFLOW_REDUCTIONS[1])
    recipes = [Recipe((Stage(step), last)) for step in NUMPY_STEPS + TENSORFLOW_STEPS]
    recipes += [Recipe((Stage(step),)) for step in NUMPY_REDUCTIONS + TENSORFLOW_REDUCTIONS]
    for number, recipe in enumerate(recipes):
        runs = []
        for write in (program, reference):
            folder = tmp_path / f"{write.__name__}{number}"
            folder.mkdir()
            (folder / "main.py").write_text(write(recipe)["main.py"])
            runs.append(run(folder))
        (written, true), step = runs, recipe.stages[0].step
        assert (written.error, true.error) == ("", ""), step
        assert agree(written.loss, true.loss), step
        assert agree(written.grads, true.grads) != step.cuts, step


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ("tf.reduce_sum(h0)", "changes the loss"),
        ("tf.stop_gradient(tf.reduce_mean(h0))", "leaves the gradient wrong"),
        ("tf.reduce_mean(h0).mean()", "raises AttributeError"),
    ],
)
def test_a_wrong_repair_is_caught(monkeypatch, wrong, fault):
    fix = tapefix.fix

    def spoilt(project):
        repairs = fix(project)
        ((before, after),) = repairs.changes
        after = after.from_text(after.path, before.text.replace("np.mean(h0)", wrong))
        return type(repairs)(((before, after),), repairs.repaired, repairs.unrepaired, repairs.report)

    monkeypatch.setattr(tapefix, "fix", spoilt)
    assert fault in trial(Recipe((Stage(NUMPY_REDUCTIONS[0]),))).fault
