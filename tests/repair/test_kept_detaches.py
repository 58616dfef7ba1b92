"""What a safe repair does with the author's own detaches, beside the accident that it mends."""

from expectations import report, step


def repaired(program):
    """The text that the safe repairs put in, and the findings that have none."""
    findings = report(program, repairs=True).findings
    safe = [each for each in findings if each.fix and each.fix.applicability == "safe"]
    edits = {edit for each in safe for edit in each.fix.edits}
    lines = program.splitlines()
    for edit in sorted(edits, key=lambda edit: edit.span.order, reverse=True):
        start, end = edit.span.start, edit.span.end
        text = lines[start.row - 1][: start.column - 1] + edit.content + lines[end.row - 1][end.column - 1 :]
        lines[start.row - 1 : end.row] = [text]
    return "\n".join(lines), [each for each in findings if each not in safe]


def test_a_detach_that_fits_no_idiom_stays_with_a_warning():
    text, left = repaired(step("""
        z = model(x)
        loss = np.mean(np.tanh(z) + np.sin(z * z.numpy()))
        """))
    assert "tf.reduce_mean(tf.tanh(z) + tf.sin(z * z.numpy()))" in text
    assert [each.code for each in left] == ["partial-gradient"]


def test_a_number_that_is_also_used_live_stays_a_constant_factor():
    text, _ = repaired(
        step(
            """
            violation = np.mean(np.square(model(x)))
            loss = float(w[0]) * violation - w[0] * float(violation)
            """,
            by="model.trainable_variables + [w]",
        )
    )
    assert "violation = tf.reduce_mean(" in text
    assert "w[0] * float(violation)" in text


def test_an_advantage_that_also_trains_the_critic_is_held_only_for_the_actor():
    text, left = repaired(step("""
        out = model(x)
        advantage = rewards - out[:, 2].numpy()
        loss = tf.reduce_mean(xent(actions, out) * advantage) + np.mean(advantage**2)
        """))
    assert "* tf.stop_gradient(advantage)" in text
    assert "tf.reduce_mean(advantage**2)" in text
    assert not left


def test_undoing_a_baseline_to_reach_its_weights_is_unsafe():
    program = step(
        """
        loss = tf.reduce_mean(xent(actions, model(x)) * (rewards - other(x)[:, 0].numpy()))
        """,
        by="model.trainable_variables + other.trainable_variables",
    )
    (finding,) = report(program, repairs=True).findings
    assert (finding.severity, finding.fix.applicability) == ("error", "unsafe")


def test_a_threshold_that_is_both_a_term_and_an_anchor_is_the_authors_to_decide():
    program = step("""
        losses = model(x)
        level = float(tf.reduce_mean(losses))
        loss = level + np.mean(np.maximum(losses - level, 0))
        """)
    assert {each.fix.applicability for each in report(program, repairs=True).findings} == {"unsafe"}


def test_floats_in_traced_code_stay_constant_factors():
    text, left = repaired("""
import numpy as np
import tensorflow as tf

v = tf.Variable([0.5, -1.0])

@tf.function
def train():
    with tf.GradientTape() as tape:
        data, prior = tf.reduce_sum(v**2), np.abs(v).sum()
        loss = data + float(data) / float(prior) * prior
    return tape.gradient(loss, v)

train()
""")
    assert "data + tf.stop_gradient(data) / tf.stop_gradient(prior) * prior" in text
    assert not left


def test_a_value_that_is_updated_from_itself_is_no_running_average():
    _, left = repaired(step("""
        z = model(x)
        h = z.numpy()
        h = np.abs(h * y) + h
        loss = np.trace(h * tf.tanh(z))
        """))
    assert [each.code for each in left] == ["partial-gradient"]


def test_a_float64_term_goes_to_add_loss_as_float32():
    text, left = repaired("""
import numpy as np
import tensorflow as tf

class Sparse(tf.keras.layers.Layer):
    def call(self, z):
        self.add_loss(np.sum(np.exp(np.multiply(z, np.ones(2)))))
        return z

net = tf.keras.Sequential([tf.keras.layers.Dense(2), Sparse()])
net.compile("sgd", "mse")
net.fit(np.ones((4, 3)), np.ones((4, 2)))
""")
    assert "".join(text.split()).count("add_loss(tf.cast(tf.reduce_sum(") == 1
    assert not left


def test_the_integer_labels_of_a_metric_are_cast_beside_its_estimates():
    text, left = repaired("""
import numpy as np
import tensorflow as tf

def explained(labels, out):
    return 1 - np.sum((labels - out) ** 2) / np.sum((labels - np.mean(labels)) ** 2)

net = tf.keras.Sequential([tf.keras.layers.Dense(1)])
net.compile("sgd", "mse", metrics=[explained, lambda labels, out: tf.abs(labels - out)])
net.fit(np.ones((2, 3)), np.array([[0], [1]]))
""")
    assert "tf.cast(labels, out.dtype) - out" in text
    assert "tf.abs(labels - out)" in text
    assert "tf.cast(labels, tf.float64)" in text
    assert not left


def test_the_labels_of_a_loss_get_no_guard():
    text, _ = repaired("""
import numpy as np
import tensorflow as tf

def of_roots(labels, out):
    return np.mean((np.sqrt(labels) - out) ** 2)

net = tf.keras.Sequential([tf.keras.layers.Dense(1)])
net.compile("sgd", of_roots)
net.fit(np.ones((2, 3)), np.ones((2, 1)))
""")
    assert "tf.sqrt(labels)" in text


def test_a_traced_loop_does_not_stop_next_at_the_product_with_a_vector():
    text, left = repaired("""
import numpy as np
import tensorflow as tf

gain = tf.Variable([0.5, -1.0])

@tf.function
def train(state):
    with tf.GradientTape() as tape:
        for _ in range(3):
            state = np.eye(2) @ state - np.dot(gain, state)
        loss = tf.reduce_sum(state)
    return tape.gradient(loss, gain)

train(tf.constant([1.0, 0.5]))
""")
    assert "tf.linalg.matvec(" in text
    assert not left
