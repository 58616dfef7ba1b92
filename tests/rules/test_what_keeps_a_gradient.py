"""Each measured fact of what cuts a gradient and what keeps it, and how names and objects are told apart."""

import pytest
from expectations import finds, script, silent, step


def test_python_builtins_keep_it():
    silent(
        step(
            """
            parts = sorted([w[0], w[1], abs(w[2])])
            loss = sum(parts) + max(parts) + pow(w[0], 2) + math.prod([w[0], w[1]])
            """,
            by="w",
        )
    )


def test_copies_of_a_tensor_keep_it():
    silent(
        step(
            """
            loss = mse(y, copy.deepcopy(copy.copy(model(x))))
            """,
            before="""
            import copy
            """,
        )
    )


def test_flip_keeps_it():
    silent(step("""
        loss = mse(y, np.flip(model(x)))
        """))


def test_constant_of_a_tensor_keeps_it():
    silent(step("""
        loss = mse(y, tf.constant(model(x)))
        """))


def test_constant_with_a_shape_cuts_it():
    finds(step("""
        loss = tf.reduce_sum(tf.constant(model(x), shape=[18]))  # round-trip
        """))


def test_list_minus_a_tensor_keeps_it():
    silent(
        step(
            """
            loss = tf.reduce_sum([w[0], w[1], w[2]] - x)
            """,
            by="w",
        )
    )


def test_array_times_a_variable_keeps_it():
    silent(
        step(
            """
            loss = tf.reduce_sum(np.ones(3, "float32") * w)
            """,
            by="w",
        )
    )


def test_array_times_a_keras_weight_cuts_it():
    finds(step("""
        loss = tf.reduce_sum(np.ones((3, 4), "float32") * model.layers[0].kernel)  # numpy-operator
        """))


def test_product_with_a_vector_cuts_it():
    finds(
        step(
            """
            loss = tf.reduce_sum((w * x) @ np.ones(3, "float32"))  # numpy-operator
            """,
            by="w",
        )
    )


def test_dot_method_of_an_array_cuts_it():
    finds(
        step(
            """
            loss = tf.constant(np.ones(3).dot(w))  # numpy-call
            """,
            by="w",
        )
    )


def test_python_round_cuts_it():
    finds(
        step(
            """
            loss = tf.constant(round(w[0] * 2, 1))  # not-differentiable
            """,
            by="w",
        )
    )


def test_floor_division_cuts_it():
    finds(
        step(
            """
            loss = w // 0.3  # not-differentiable
            """,
            by="w",
        )
    )


def test_remainder_keeps_it():
    silent(
        step(
            """
            loss = w % 0.3
            """,
            by="w",
        )
    )


def test_py_function_of_tensorflow_ops_keeps_it():
    silent(step("""
        loss = tf.py_function(lambda z: tf.reduce_sum(z**2), [model(x)], tf.float32)
        """))


def test_squared_error_from_the_metrics_module_keeps_it():
    silent(step("""
        loss = keras.metrics.MSE(y, model(x))
        """))


def test_sort_and_top_values_keep_it():
    silent(step("""
        loss = tf.sort(model(x))[:, 0] + tf.nn.top_k(model(x), 2).values[:, 0]
        """))


def test_tensor_array_keeps_it():
    silent(step("""
        rows = tf.TensorArray(tf.float32, size=6)
        for i in range(6):
            rows = rows.write(i, model(x[i : i + 1]))
        loss = tf.reduce_sum(rows.stack())
        """))


def test_tensor_array_of_arrays_cuts_it():
    finds(step("""
        rows = tf.TensorArray(tf.float32, size=6)
        for i in range(6):
            rows = rows.write(i, model(x[i : i + 1]).numpy())  # round-trip
        loss = tf.reduce_sum(rows.stack())
        """))


def test_numpy_behaviour_does_not_help_a_ufunc():
    finds(
        step(
            """
            loss = tf.reduce_mean(np.exp(model(x)))  # numpy-call
            """,
            before="""
            tf.experimental.numpy.experimental_enable_numpy_behavior()
            """,
        )
    )


def test_stop_gradient_is_deliberate_even_if_nothing_is_left():
    silent(step("""
        loss = mse(y, tf.stop_gradient(model(x)))
        """))


def test_custom_gradient_on_a_method():
    silent(
        step(
            """
            loss = mse(y, Snap()(model(x)))
            """,
            before="""
            class Snap(keras.layers.Layer):
                @tf.custom_gradient
                def snap(self, z):
                    return tf.constant(np.round(z.numpy())), lambda upstream: upstream

                def call(self, z):
                    return self.snap(z)
            """,
        )
    )


def test_gradient_passed_through_a_rounding():
    silent(step("""
        loss = mse(y, tf.grad_pass_through(lambda z: tf.constant(np.round(z)))(model(x)))
        """))


def test_cut_after_a_custom_gradient():
    finds(
        step(
            """
            loss = tf.constant(np.mean(same(model(x))))  # numpy-call
            """,
            before="""
            @tf.custom_gradient
            def same(z):
                return tf.identity(z), lambda upstream: upstream
            """,
        )
    )


def test_chain_rule_by_hand_with_output_gradients():
    silent(script("""
        with tf.GradientTape() as tape:
            out = model(x)
            upstream = 2 * (out.numpy() - y.numpy())
        tape.gradient(out, model.trainable_variables, output_gradients=tf.constant(upstream))
        """))


def test_parameter_named_np():
    silent(
        step(
            """
            loss = size(model(x))
            """,
            before="""
            def size(z, np=tf):
                return np.square(z)
            """,
        )
    )


def test_own_function_named_float():
    silent(
        step(
            """
            loss = float(mse(y, model(x)))
            """,
            before="""
            def float(z):
                return tf.cast(z, tf.float32)
            """,
        )
    )


def test_math_bound_to_tensorflows():
    silent(
        step(
            """
            loss = math.exp(model(x))
            """,
            before="""
            from tensorflow import math
            """,
        )
    )


def test_own_method_named_numpy():
    silent(
        step(
            """
            loss = mse(y, Box(model(x)).numpy())
            """,
            before="""
            class Box:
                def __init__(self, inside):
                    self.inside = inside

                def numpy(self):
                    return self.inside
            """,
        )
    )


def test_two_objects_of_one_class_are_told_apart():
    silent(
        step(
            """
            loss = tf.reduce_sum(student.scores(x, False) * teacher.scores(x, True))
            """,
            by="student.net.trainable_variables",
            before="""
            class Wrapper:
                def __init__(self):
                    self.net = mlp()

                def scores(self, inputs, frozen):
                    out = self.net(inputs)
                    return np.tanh(out) if frozen else tf.tanh(out)

            student, teacher = Wrapper(), Wrapper()
            """,
        )
    )


def test_one_helper_on_data_and_on_the_output():
    silent(
        step(
            """
            loss = mse(standardise(y.numpy()), standardise(model(x)))
            """,
            before="""
            def standardise(values):
                return (values - np.mean(rewards)) / np.std(rewards)
            """,
        )
    )


def test_only_the_logged_field_is_an_array():
    silent(
        step(
            """
            loss = evaluate(model(x)).loss
            """,
            before="""
            from dataclasses import dataclass

            @dataclass
            class Result:
                loss: tf.Tensor
                shown: float

            def evaluate(out):
                error = mse(y, out)
                return Result(shown=float(np.sqrt(error)), loss=error)
            """,
        )
    )


def test_only_the_logged_entry_is_an_array():
    silent(
        step(
            """
            results = evaluate(model(x))
            shown = {name: float(value) for name, value in results.items()}
            loss = results["loss"]
            """,
            before="""
            def evaluate(out):
                return {"loss": mse(y, out), "size": np.linalg.norm(out)}
            """,
        )
    )


def test_entries_summed_by_the_names_of_their_weights():
    silent(
        step(
            """
            results = evaluate(model(x))
            loss = sum(weight * results[name] for name, weight in WEIGHTS.items())
            """,
            before="""
            def evaluate(out):
                return {"fit": mse(y, out), "size": tf.norm(out), "shown": np.abs(out).max()}

            WEIGHTS = {"fit": 1.0, "size": 0.1}
            """,
        )
    )


def test_records_of_a_rollout_keep_their_fields_apart():
    silent(step("""
        records = []
        for t in range(20):
            log_p = tf.nn.log_softmax(model(x[:1]))[0]
            records.append((log_p[0], float(log_p[1]), np.exp(log_p)))
        live, shown, probabilities = zip(*records)
        loss = -tf.add_n(live)
        """))


def test_records_as_dicts_keep_their_fields_apart():
    silent(step("""
        records = []
        while len(records) < 5:
            error = mse(y, model(x))
            records.append({"error": error, "shown": error.numpy()})
        loss = tf.add_n([record["error"] for record in records])
        """))


def test_subclass_overrides_the_numpy_method():
    silent(
        step(
            """
            loss = Differentiable().total(model(x))
            """,
            before="""
            class Plain:
                def size(self, z):
                    return np.sum(z**2)

                def total(self, z):
                    return 2 * self.size(z)

            class Differentiable(Plain):
                def size(self, z):
                    return tf.reduce_sum(z**2)
            """,
        )
    )


def test_dispatch_by_hasattr():
    finds(
        step(
            """
            loss = tf.constant(np.sum(to_array(model(x))))
            """,
            before="""
            def to_array(z):
                return z.numpy() if hasattr(z, "numpy") else z  # round-trip
            """,
        )
    )


def test_fallback_in_an_except_clause():
    silent(
        step(
            """
            loss = size(model(x))
            """,
            before="""
            def size(z):
                try:
                    return tf.norm(z)
                except TypeError:
                    return np.linalg.norm(z)
            """,
        )
    )


def test_evaluation_branch_of_a_training_flag():
    silent(script("""
        def run(training):
            with tf.GradientTape() as tape:
                out = model(x, training=training)
                loss = mse(y, out) if training else np.mean(np.abs(out - y))
            if training:
                return tape.gradient(loss, model.trainable_variables)

        run(True), run(False)
        """))


def test_evaluation_branch_of_an_unknown_flag():
    silent("""
        def run(model, x, y, training):
            with tf.GradientTape() as tape:
                out = model(x, training=training)
                if not training:
                    out = out.numpy()
                loss = tf.reduce_mean((out - y) ** 2)
            if training:
                return tape.gradient(loss, model.trainable_variables)
        """)


HANDED_FLAG = """
    def output(model, x, {parameter}):
        out = model(x)
        if {test}:
            out = np.tanh(out){mark}
        return out

    def run(model, x, y, args, training, other):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((output(model, x, {argument}) - y) ** 2)
        if {asks}:
            return tape.gradient(loss, model.trainable_variables)
"""


@pytest.mark.parametrize(
    ("parameter", "test", "argument", "asks"),
    [
        ("learns", "not learns", "training", "training"),
        ("frozen", "frozen", "frozen=not training", "training"),
        ("learns", "not learns", "args.mode == 'train'", "args.mode == 'train'"),
        ("options", "options.mode != 'train'", "args", "args.mode == 'train'"),
    ],
)
def test_a_flag_that_is_handed_down_under_another_name(parameter, test, argument, asks):
    silent(script(HANDED_FLAG.format(parameter=parameter, test=test, argument=argument, asks=asks, mark="")))


@pytest.mark.parametrize(("decorator", "own"), [("", "self, "), ("@staticmethod", "")])
def test_a_flag_that_is_handed_to_a_method(decorator, own):
    silent(script(f"""
        class Head:
            {decorator}
            def output({own}out, learns):
                return out if learns else np.tanh(out)

        def run(training):
            with tf.GradientTape() as tape:
                loss = mse(y, Head().output(model(x), training))
            if training:
                return tape.gradient(loss, model.trainable_variables)
        """))


def test_another_flag_that_is_handed_down_under_the_same_name():
    names = {"parameter": "training", "test": "not training", "argument": "other", "asks": "training"}
    finds(script(HANDED_FLAG.format(**names, mark="  # numpy-call")))


def test_layer_that_rounds_only_at_inference():
    silent(
        step(
            """
            loss = mse(y, Quantise()(model(x), training=True))
            """,
            before="""
            class Quantise(keras.layers.Layer):
                def call(self, z, training=False):
                    return z + tf.random.uniform(tf.shape(z)) if training else np.round(z)
            """,
        )
    )


def test_layer_initialised_from_its_first_batch():
    silent(
        step(
            """
            loss = mse(y, net(x))
            """,
            by="net.trainable_variables",
            before="""
            class Standardise(keras.layers.Layer):
                def build(self, shape):
                    self.scale, self.ready = self.add_weight(shape=(), initializer="ones"), False

                def call(self, z):
                    if not self.ready:
                        self.scale.assign(1 / np.std(z))
                        self.ready = True
                    return z * self.scale

            net = keras.Sequential([keras.layers.Dense(3), Standardise()])
            """,
        )
    )


def test_property_that_returns_an_array():
    finds(
        step(
            """
            loss = mse(y, line.slope * x)
            """,
            by="line.trainable_variables",
            before="""
            class Line(tf.Module):
                def __init__(self):
                    self.raw = tf.Variable(0.5)

                @property
                def slope(self):
                    return np.exp(self.raw)  # numpy-call

            line = Line()
            """,
        )
    )


def test_partial_and_map_and_reduce():
    silent(
        step(
            """
            error = functools.partial(np.linalg.norm, ord=1)
            sizes = map(lambda row: tf.norm(row), model(x))
            loss = functools.reduce(operator.add, sizes) / error(rewards)
            """,
            before="""
            import functools, operator
            """,
        )
    )


def test_numpy_function_mapped_over_rows():
    finds(step("""
        loss = tf.reduce_sum(list(map(np.linalg.norm, model(x))))  # numpy-call
        """))


def test_generator_of_terms():
    finds(
        step(
            """
            loss = sum(terms(model(x)))
            """,
            before="""
            def terms(z):
                yield mse(y, z)
                yield np.abs(z).mean()  # numpy-call
            """,
        )
    )


def test_decorator_that_converts_the_result():
    finds(
        step(
            """
            loss = mse(y, forward(x))
            """,
            before="""
            def as_array(function):
                def wrapped(*arguments):
                    return np.asarray(function(*arguments))  # round-trip

                return wrapped

            @as_array
            def forward(inputs):
                return model(inputs)
            """,
        )
    )


def test_closure_that_adds_to_a_total():
    finds(
        step(
            """
            add(mse(y, model(x)))
            add(np.var(model(x)))  # numpy-call
            """,
            before="""
            loss = 0.0

            def add(term):
                global loss
                loss = loss + term
            """,
        )
    )


def test_activation_given_to_a_layer():
    finds(
        step(
            """
            loss = mse(y, net(x))
            """,
            by="net.trainable_variables",
            before="""
            net = keras.layers.Dense(3, activation=lambda z: np.maximum(z, 0))  # numpy-call
            """,
        )
    )


def test_evaluation_branch_that_returns_before_the_gradient():
    silent("""
        def score(out, mode):
            return tf.reduce_mean(out) if mode == "train" else np.mean(out)

        def run(model, x, mode):
            with tf.GradientTape() as tape:
                loss = score(model(x), mode)
            if mode != "train":
                return loss
            return tape.gradient(loss, model.trainable_variables)
        """)


def test_branch_of_another_flag_than_the_gradients():
    finds("""
        def run(model, x, training, robust):
            with tf.GradientTape() as tape:
                loss = np.median(model(x)) if robust else tf.reduce_mean(model(x))  # numpy-call
            if training:
                return tape.gradient(loss, model.trainable_variables)
        """)


def test_top_indices_cut_it():
    finds(step("""
        loss = tf.cast(tf.nn.top_k(model(x), 2).indices, tf.float32)  # not-differentiable
        """))


def test_array_of_objects_holds_tensors():
    silent(
        step(
            """
            held = np.empty(2, dtype=object)
            held[0], held[1] = w[0] ** 2, w[1] ** 2
            loss = held[0] + held[1]
            """,
            by="w",
        )
    )


def test_numpy_behaviour_lets_mean_keep_it():
    silent(
        step(
            """
            loss = np.mean(model(x).reshape(-1).T ** 2)
            """,
            before="""
            tf.experimental.numpy.experimental_enable_numpy_behavior()
            """,
        )
    )


def test_entries_summed_if_their_name_says_loss():
    silent(
        step(
            """
            loss = sum(value for name, value in evaluate(model(x)).items() if name.endswith("loss"))
            """,
            before="""
            def evaluate(out):
                return {"fit_loss": mse(y, out), "largest": np.abs(out).max()}
            """,
        )
    )


def test_nested_layer_that_detaches_only_at_inference():
    silent(
        step(
            """
            loss = mse(y, net(x, training=True))
            """,
            by="net.trainable_variables",
            before="""
            class Head(keras.layers.Layer):
                def call(self, z, training=None):
                    return z if training else z.numpy()

            net = keras.Sequential([keras.layers.Dense(3), Head()])
            """,
        )
    )


def test_regulariser_given_to_a_layer():
    finds(
        step(
            """
            loss = mse(y, net(x)) + sum(net.losses)
            """,
            by="net.trainable_variables",
            before="""
            def sparse(kernel):
                return 0.01 * np.sum(np.abs(kernel))  # numpy-call

            net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, kernel_regularizer=sparse)])
            """,
        )
    )


def test_cell_given_to_a_recurrent_layer():
    finds(
        step(
            """
            loss = tf.reduce_sum(net(x[None]))
            """,
            by="net.trainable_variables",
            before="""
            class Cell(keras.layers.Layer):
                state_size = 3

                def build(self, shape):
                    self.kernel = self.add_weight(shape=(3, 3))

                def call(self, inputs, states):
                    mixed = inputs @ self.kernel + states[0]
                    h = tf.numpy_function(np.tanh, [mixed], tf.float32)  # foreign-call
                    return h, [h]

            net = keras.layers.RNN(Cell())
            """,
        )
    )


def test_traced_code_takes_the_tensor_arm_for_what_an_unseen_method_gives():
    silent(script("""
        def record(observation, reward):
            if not tf.is_tensor(tf.nest.flatten(observation)[0]):
                return np.asarray(reward)
            return reward

        @tf.function
        def train(environment):
            with tf.GradientTape() as tape:
                loss = mse(y, model(x))
            record(environment.observe(), loss)
            return tape.gradient(loss, model.trainable_variables)
    """))
