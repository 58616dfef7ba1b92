"""Cuts behind objects, in other files, under tapes that Keras opens, and in pasted fragments."""

import json

import pytest
from expectations import ROOT, finds, report, script, silent, step


def test_method_of_an_attribute_in_another_file():
    finds(
        {
            "networks.py": """
            import numpy as np, tensorflow as tf

            class Network(tf.Module):
                def __init__(self):
                    self.dense = tf.keras.layers.Dense(2)

                def unroll(self, state):
                    hidden = self.dense(state)
                    return np.tanh(hidden)  # numpy-call
            """,
            "train.py": """
            import tensorflow as tf
            from networks import Network

            class Trainer:
                def __init__(self, network):
                    self.network = network

                def step(self, state):
                    with tf.GradientTape() as tape:
                        terms = {"value": []}
                        for _ in range(3):
                            state = self.network.unroll(state)
                            terms["value"].append(tf.reduce_mean(state**2))
                        loss = sum(sum(values) for values in terms.values())
                        loss += sum(tf.nn.l2_loss(v) for v in self.network.trainable_variables)
                    return tape.gradient(loss, self.network.trainable_variables)

            Trainer(Network()).step(tf.ones((1, 2)))
            """,
        }
    )


def test_only_class_with_the_method():
    finds(
        {
            "nets/muzero.py": """
            import tensorflow as tf
            from typing import NamedTuple

            class Output(NamedTuple):
                value: float
                hidden: tf.Tensor

            class Network:
                def __init__(self):
                    self.body, self.head = tf.keras.layers.Dense(2), tf.keras.layers.Dense(1)

                def initial_inference(self, image):
                    hidden = self.body(image)
                    return Output(self.head(hidden).numpy().item(), hidden)  # round-trip

                def get_weights(self):
                    return self.body.trainable_variables + self.head.trainable_variables
            """,
            "train.py": """
            import tensorflow as tf

            def update(network, batch):
                with tf.GradientTape() as tape:
                    loss = 0
                    for image, wanted in batch:
                        loss += tf.square(network.initial_inference(image).value - wanted)
                    for weight in network.get_weights():
                        loss += 1e-4 * tf.nn.l2_loss(weight)
                return tape.gradient(loss, network.get_weights())
            """,
        }
    )


def test_annotated_parameter():
    finds(
        {
            "src/lab/terms.py": """
            import numpy as np

            class Smoothness:
                def value(self, z):
                    return np.abs(np.diff(z)).mean()  # numpy-call

            class Size:
                def value(self, z):
                    return np.sum(z)
            """,
            "src/lab/train.py": """
            import tensorflow as tf
            from lab.terms import Smoothness

            def update(model, x, term: Smoothness):
                with tf.GradientTape() as tape:
                    z = model(x)
                    loss = tf.reduce_mean(z**2) + term.value(z)
                return tape.gradient(loss, model.trainable_variables)
            """,
        }
    )


def test_each_folder_has_its_own_module():
    silent(
        {
            "a/model.py": """
            import numpy as np

            def error(z):
                return np.mean(z**2)
            """,
            "b/model.py": """
            import tensorflow as tf

            def error(z):
                return tf.reduce_mean(z**2)
            """,
            "b/train.py": """
            import tensorflow as tf
            from model import error

            w = tf.Variable(1.0)
            with tf.GradientTape() as tape:
                loss = error(w)
            tape.gradient(loss, w)
            """,
        }
    )


def test_list_of_terms_from_a_factory():
    finds(
        step(
            """
            z = model(x)
            loss = sum(term(z) for term in terms)
            """,
            before="""
            class Fit:
                def __call__(self, z):
                    return mse(y, z)

            class Spread:
                def __call__(self, z):
                    return -np.var(z)  # numpy-call

            def make(name):
                return {"fit": Fit, "spread": Spread}[name]()

            terms = [make(name) for name in ("fit", "spread")]
            """,
        )
    )


def test_factory_picks_the_differentiable_loss():
    silent(
        step(
            """
            loss = LOSSES["train"](model(x))
            """,
            before="""
            LOSSES = {"train": lambda z: tf.reduce_mean(z**2), "report": lambda z: np.mean(z**2)}
            """,
        )
    )


def test_flag_picks_the_tensor_branch():
    silent(
        step(
            """
            shown = forward(x, as_array=True)
            loss = mse(y, forward(x))
            """,
            before="""
            def forward(inputs, as_array=False):
                out = model(inputs)
                return out.numpy() if as_array else out
            """,
        )
    )


def test_backend_passed_as_a_module():
    silent(
        step(
            """
            loss = tf.reduce_sum(energy(model(x), tf)) / energy(rewards, np).sum()
            """,
            before="""
            def energy(z, xp):
                return xp.exp(-z) + xp.square(z)
            """,
        )
    )


def test_type_test_picks_the_branch():
    silent(
        step(
            """
            loss = mse(squash(y.numpy()), squash(model(x)))
            """,
            before="""
            def squash(z):
                if isinstance(z, np.ndarray):
                    return np.tanh(z)
                return tf.tanh(z)
            """,
        )
    )


def test_name_np_bound_to_tensorflows_numpy():
    silent("""
        import tensorflow as tf
        import tensorflow.experimental.numpy as np

        w = tf.Variable([1.0, 2.0])
        with tf.GradientTape() as tape:
            loss = np.sum(np.exp(w))
        tape.gradient(loss, w)
        """)


def test_loss_given_to_compile():
    finds(script("""
        def error(y_true, y_pred):
            return np.mean(np.square(y_true - y_pred))  # numpy-call

        model.compile("sgd", loss=error)
        model.fit(x, y)
        """))


def test_rounded_loss_given_to_compile():
    finds(script("""
        def error(y_true, y_pred):
            return tf.abs(y_true - tf.round(y_pred))  # not-differentiable

        model.compile("sgd", loss=error)
        """))


def test_eager_loss_with_numpy_on_the_labels():
    silent(script("""
        def error(y_true, y_pred):
            return tf.square(y_true - y_pred) * np.abs(y_true.numpy())

        model.compile("sgd", loss=error, run_eagerly=True)
        model.fit(x, y)
        """))


def test_metrics_and_callbacks_are_not_differentiated():
    silent(script("""
        def correlation(y_true, y_pred):
            return np.corrcoef(y_true.numpy().ravel(), y_pred.numpy().ravel())[0, 1]

        class Shown(keras.callbacks.Callback):
            def on_epoch_end(self, epoch, logs=None):
                print(np.mean(self.model(x).numpy()))

        model.compile("sgd", loss="mse", metrics=[correlation], run_eagerly=True)
        model.fit(x, y, callbacks=[Shown()])
        """))


def test_loss_class_that_nothing_uses():
    finds(script("""
        class Hinge(keras.losses.Loss):
            def call(self, y_true, y_pred):
                return np.maximum(0, 1 - y_true * y_pred)  # numpy-call
        """))


def test_layer_trained_by_fit():
    finds(script("""
        class Wave(keras.layers.Layer):
            def call(self, inputs):
                return tf.constant(np.sin(inputs))  # numpy-call

        net = keras.Sequential([keras.layers.Dense(3), Wave()])
        net.compile("sgd", "mse", run_eagerly=True)
        net.fit(x, y)
        """))


def test_eager_preprocessing_layer_before_any_weight():
    silent(script("""
        class Wave(keras.layers.Layer):
            def call(self, inputs):
                return tf.constant(np.sin(inputs))

        net = keras.Sequential([Wave(), keras.layers.Dense(3)])
        net.compile("sgd", "mse", run_eagerly=True)
        net.fit(x, y)
        """))


def test_added_loss():
    finds(script("""
        class Sparse(keras.layers.Layer):
            def call(self, inputs):
                self.add_loss(tf.constant(np.abs(inputs).sum()))  # numpy-call
                return inputs

        net = keras.Sequential([keras.layers.Dense(3), Sparse()])
        net.compile("sgd", "mse", run_eagerly=True)
        net.fit(x, y)
        """))


def test_argmax_in_a_lambda_layer():
    finds(script("""
        inputs = keras.Input((3,))
        hidden = keras.layers.Dense(3)(inputs)
        pick = keras.layers.Lambda(lambda z: tf.cast(tf.argmax(z, 1), tf.float32))  # not-differentiable
        net = keras.Model(inputs, pick(hidden))
        net.compile("sgd", "mse")
        net.fit(x, rewards)
        """))


def test_custom_training_step_with_trackers():
    silent(script("""
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.body, self.tracker = mlp(), keras.metrics.Mean()

            def call(self, inputs):
                return self.body(inputs)

            def train_step(self, data):
                inputs, labels = data
                with tf.GradientTape() as tape:
                    loss = mse(labels, self(inputs)) + sum(self.losses)
                    self.tracker.update_state(loss)
                tape.gradient(loss, self.trainable_variables)
                return {"loss": self.tracker.result()}

        net = Net()
        net.compile("sgd")
        net.fit(x, y)
        """))


def test_minimize_with_a_function():
    finds(script("""
        def objective():
            return tf.constant(np.sum(w.numpy() ** 2))  # round-trip

        keras.optimizers.SGD().minimize(objective, [w])
        """))


def test_minimize_of_a_value_computed_beforehand():
    finds(script("""
        loss = tf.reduce_sum(w**2)  # outside-tape
        keras.optimizers.SGD().minimize(lambda: loss, var_list=[w])
        """))


def test_value_and_gradient():
    finds(script("""
        import tensorflow_probability as tfp

        def energy(point):
            return tf.reduce_sum(point**2) + np.sum(np.cos(point))  # numpy-call

        tfp.math.value_and_gradient(energy, tf.ones(3))
        """))


def test_scipy_optimiser_around_a_tape():
    silent(script("""
        from scipy.optimize import minimize

        def value_and_slope(flat):
            w.assign(flat.astype("float32"))
            with tf.GradientTape() as tape:
                loss = mse(y, w * x)
            return float(loss), tape.gradient(loss, w).numpy().astype("float64")

        minimize(value_and_slope, w.numpy(), jac=True)
        """))


def test_function_named_as_a_loss():
    finds(
        """
        import numpy as np

        def error(y_true, y_pred):
            return np.abs(y_pred - y_true * np.std(y_true)).mean()  # numpy-call
        """,
        losses=((ROOT / "main.py", "error"),),
    )


def test_fragment_with_no_gradient_call():
    finds("""
        with tf.GradientTape() as tape:
            p = model(x)
            loss = np.power(np.abs(y - p), 2)  # numpy-call
        """)


def test_fragment_with_numpy_on_undefined_labels():
    silent("""
        with tf.GradientTape() as tape:
            loss = loss_fn(np.expand_dims(labels, 0), model(np.array(images) / 255))
        grads = tape.gradient(loss, model.trainable_variables)
        """)


def test_fragment_whose_sources_are_undefined():
    finds("""
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(np.square(model(x) - y))  # numpy-call
        grads = tape.gradient(loss, variables)
        """)


def test_fragment_with_a_bootstrapped_target():
    silent("""
        with tf.GradientTape() as tape:
            target = reward + gamma * np.max(self.target_net(next_state), axis=1)
            loss = tf.reduce_mean(tf.square(target - self.net(state)))
        grads = tape.gradient(loss, self.params)
        """)


def test_fragment_with_an_unknown_loss_function():
    silent("""
        with tf.GradientTape() as tape:
            q = model(state)
            target = q.numpy()
            target[0, action] = reward
            loss = loss_fn(target, q)
        grads = tape.gradient(loss, model.trainable_variables)
        """)


def test_fragment_of_a_discriminator_step():
    silent("""
        with tf.GradientTape() as tape:
            fake = generator.predict(noise)
            loss = loss_fn(labels, discriminator(np.concatenate([real, fake])))
        grads = tape.gradient(loss, discriminator.trainable_variables)
        """)


def test_fragment_of_a_generator_step():
    finds("""
        with tf.GradientTape() as tape:
            fake = generator.predict(noise)  # predict-call
            loss = loss_fn(labels, discriminator(fake))
        grads = tape.gradient(loss, generator.trainable_variables)
        """)


def test_fragment_with_a_normalised_embedding():
    finds("""
        with tf.GradientTape() as tape:
            z = encoder(x)
            loss = loss_fn(y, z / np.linalg.norm(z))  # partial-gradient warning
        grads = tape.gradient(loss, encoder.trainable_variables)
        """)


def test_fragment_with_a_loss_after_the_block():
    finds("""
        with tf.GradientTape() as tape:
            out = model(x)
        loss = tf.reduce_mean(tf.square(out - y))  # outside-tape
        grads = tape.gradient(loss, model.trainable_variables)
        """)


def test_fragment_with_an_unknown_loss_after_the_block():
    finds("""
        with tf.GradientTape() as tape:
            out = model(x)
        loss = loss_fn(y, out)  # outside-tape
        grads = tape.gradient(loss, model.trainable_variables)
        """)


def test_fragment_with_a_scaled_loss():
    silent("""
        with tf.GradientTape() as tape:
            outputs = model(x)
            loss = optimizer.get_scaled_loss(outputs.loss)
        grads = tape.gradient(outputs["loss"], model.trainable_variables)
        """)


def test_fragment_of_a_heat_map():
    silent("""
        with tf.GradientTape() as tape:
            maps, scores = grad_model(np.array([image]))
            score = scores[:, np.argmax(scores[0])]
        grads = tape.gradient(score, maps)
        """)


def test_fragment_of_a_heat_map_by_a_slice():
    finds("""
        with tf.GradientTape() as tape:
            maps, scores = grad_model(image)
            score = np.max(scores)  # numpy-call
        grads = tape.gradient(score, maps)
        """)


def notebook_findings(*sources):
    cells = [{"cell_type": "code", "metadata": {}, "outputs": [], "source": each} for each in sources]
    text = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    findings = report({"lesson.ipynb": text}).findings
    return [(each.code, each.span.cell, each.span.start.row) for each in findings]


NUMPY_ERROR = "%matplotlib inline\ndef error(z):\n    return np.mean(z**2)"
TRAINING = "with tf.GradientTape() as tape:\n    loss = error(model(x))\ntape.gradient(loss, model.weights)"


def test_cut_in_an_earlier_cell():
    assert notebook_findings(script(""), NUMPY_ERROR, TRAINING) == [("numpy-call", 2, 3)]


def test_function_mended_in_a_later_cell():
    assert notebook_findings(script(""), NUMPY_ERROR, "error = tf.nn.l2_loss", TRAINING) == []


def test_broken_cell_does_not_hide_the_rest():
    assert notebook_findings(script(""), "def (", NUMPY_ERROR, TRAINING) == [
        ("unreadable-file", 2, 1),
        ("numpy-call", 3, 3),
    ]


def test_activation_that_a_dense_layer_gets_by_position():
    finds(script("""
        def bent(z):
            return np.sin(z)  # numpy-call

        net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, bent)])
        net.compile("sgd", "mse")
        net.fit(x, y)
    """))


@pytest.mark.parametrize("loss", ["mse(y_true, y_pred) + tf.reduce_sum(code * code)", "tf.reduce_sum(code)"])
def test_a_loss_of_graph_mode_may_use_the_symbolic_values_of_its_model(loss):
    silent(script(f"""
        tf.compat.v1.disable_eager_execution()
        inputs = keras.Input((3,))
        code = keras.layers.Dense(2)(inputs)
        coder = keras.Model(inputs, keras.layers.Dense(3)(code))
        coder.compile("sgd", lambda y_true, y_pred: {loss})
        coder.fit(x, x)
        """))
