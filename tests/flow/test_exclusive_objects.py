"""Objects that were made in different arms of one branch never meet, unless the branch runs several times."""

import pytest
from expectations import IMPORTS, finds, silent

TASKS = f"""{IMPORTS}
import sys

class Smooth(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)

    def call(self, x):
        return self.dense(x)

class Scored(Smooth):
    def call(self, x):
        return tf.constant(np.tanh(self.dense(x)))MARK

class Descent:
    def build(self):
        return Smooth()

    def step(self, model, x, weights):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x))
        return tape.gradient(loss, weights)

class Evolution:
    def build(self):
        return Scored()

    def step(self, model, x, weights):
        return model(x + tf.random.normal(x.shape))

def by_table(name):
    return {{"descent": Descent, "evolution": Evolution}}[name]()

def by_test(name):
    if name == "descent":
        task = Descent()
    else:
        task = Evolution()
    return task

x = tf.ones((2, 3))
"""
CROSS = "task.step(model, x, model.trainable_variables)"


@pytest.mark.parametrize("get", ["by_table", "by_test"])
def test_a_task_gets_only_the_model_that_it_built(get):
    silent(f"{TASKS.replace('MARK', '')}task = {get}(sys.argv[1])\nmodel = task.build()\n{CROSS}")


def test_a_cut_in_its_own_model_is_found():
    tasks = TASKS.replace("MARK", "  # numpy-call").replace("return Smooth()", "return Scored()")
    finds(f"{tasks}task = by_table(sys.argv[1])\nmodel = task.build()\n{CROSS}")


@pytest.mark.parametrize(
    "code",
    [
        "task, model = by_table(sys.argv[1]), by_table(sys.argv[2]).build()",
        "tasks = [by_table(name) for name in sys.argv]\ntask, model = tasks[0], tasks[1].build()",
        "tasks = list(map(by_test, sys.argv))\ntask, model = tasks[0], tasks[1].build()",
        "tasks = []\nfor name in sys.argv:\n    tasks.append(by_test(name))\n"
        "task, model = tasks[0], tasks[1].build()",
        "def get(name):\n    return by_table(name)\n"
        + f"*_, task, model = {'get(sys.argv[0]), ' * 12} get(sys.argv[1]), get(sys.argv[2]).build()",
    ],
    ids=["twice", "comprehension", "map", "loop", "followed often enough"],
)
def test_a_choice_that_is_made_again_may_come_out_otherwise(code):
    finds(f"{TASKS.replace('MARK', '  # numpy-call')}{code}\n{CROSS}")
