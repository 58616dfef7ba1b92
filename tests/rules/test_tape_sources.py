"""Sources that are unwatched, detached or integer, and the many that only look so."""

import pytest
from expectations import finds, report, script, silent, step


def test_input_never_watched():
    finds(script("""
        with tf.GradientTape() as tape:
            score = model(x)
        tape.gradient(score, x)  # unwatched-source
        """))


def test_watched_by_the_inner_tape_only():
    finds(script("""
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                inner.watch(x)
                u = model(x)
            slope = inner.gradient(u, x)
        outer.gradient(slope, x)  # unwatched-source
        """))


def test_one_of_two_inputs_watched():
    finds(script("""
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            u = model(x * x2)
        tape.gradient(u, x)
        tape.gradient(u, x2)  # unwatched-source
        """))


def test_frozen_variable():
    finds(script("""
        scale = tf.Variable(2.0, trainable=False)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(scale * w)
        tape.gradient(loss, [w, scale])  # unwatched-source
        """))


def test_tape_that_watches_nothing_by_itself():
    finds(script("""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            loss = mse(y, model(x))
        tape.gradient(loss, model.trainable_variables)  # unwatched-source
        """))


def test_weights_watched_one_by_one():
    silent(script("""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            for weight in model.trainable_variables:
                tape.watch(weight.value)
            loss = mse(y, model(x))
        tape.gradient(loss, model.trainable_variables)
        """))


def test_array_as_the_source():
    finds(script("""
        image = np.random.rand(1, 3)
        with tf.GradientTape() as tape:
            score = model(image)
        tape.gradient(score, image)  # unwatched-source
        """))


def test_parameter_converted_and_not_watched():
    finds("""
        def saliency(model, image):
            image = tf.cast(image, tf.float32) / 255
            with tf.GradientTape() as tape:
                score = model(image)[:, 0]
            return tape.gradient(score, image)  # unwatched-source
        """)


def test_parameter_that_may_be_a_variable():
    silent("""
        def saliency(model, image):
            with tf.GradientTape() as tape:
                score = model(image)[:, 0]
            return tape.gradient(score, image)
        """)


def test_slices_made_and_watched_in_the_block():
    silent(script("""
        with tf.GradientTape(persistent=True) as tape:
            a, b = x[:, :1], x[:, 1:]
            tape.watch([a, b])
            u = model(tf.concat([a, b], 1))
        tape.gradient(u, a), tape.gradient(u, {"b": b})
        """))


def test_intermediate_result_as_the_source():
    silent(script("""
        with tf.GradientTape() as tape:
            hidden = model(x)
            score = other(hidden)
        tape.gradient(score, hidden)
        """))


def test_intermediate_result_watched_late_is_followed_anyway():
    silent(script("""
        with tf.GradientTape() as tape:
            hidden = model(x)
            score = other(hidden)
            tape.watch(hidden)
        tape.gradient(score, hidden)
        """))


def test_features_made_before_the_tape_and_watched():
    silent(script("""
        features = model(x)
        with tf.GradientTape() as tape:
            tape.watch(features)
            score = other(features)
        tape.gradient(score, features)
        """))


def test_features_through_numpy_and_watched_again():
    silent(script("""
        with tf.GradientTape() as tape:
            features = tf.constant(np.maximum(model(x), 0))
            tape.watch(features)
            score = other(features)
        tape.gradient(score, features)
        """))


def test_path_of_integrated_gradients():
    silent(script("""
        for alpha in np.linspace(0, 1, 5):
            point = tf.convert_to_tensor(alpha * x.numpy(), tf.float32)
            with tf.GradientTape() as tape:
                tape.watch(point)
                score = model(point)[:, 0]
            tape.gradient(score, point)
        """))


def test_tensor_updated_and_watched_on_every_step():
    silent(script("""
        point = tf.Variable(x)
        for _ in range(5):
            with tf.GradientTape() as tape:
                tape.watch(point)
                score = model(point)
            point = point + 0.1 * tape.gradient(score, point)
        """))


def test_variable_rebound_by_its_update():
    finds(script("""
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = mse(y, w * x)
            slope = tape.gradient(loss, w)  # detached-source
            w = w - 0.1 * slope
        """))


def test_attribute_rebound_by_its_update():
    finds(script("""
        class Line:
            def __init__(self):
                self.w = tf.Variable(1.0)

            def learn(self):
                with tf.GradientTape() as tape:
                    loss = mse(y, self.w * x)
                slope = tape.gradient(loss, self.w)  # detached-source
                self.w = self.w - 0.1 * slope

        line = Line()
        for _ in range(5):
            line.learn()
        """))


def test_variable_rebound_by_a_clip():
    finds(script("""
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = mse(y, w * x)
            slope = tape.gradient(loss, w)  # detached-source
            w = tf.clip_by_value(w - 0.1 * slope, -1, 1)
        """))


def test_variable_made_again_on_every_step():
    silent(script("""
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = mse(y, w * x)
            w = tf.Variable(w - 0.1 * tape.gradient(loss, w))
        """))


def test_variable_scaled_when_it_is_made():
    finds(script("""
        v = tf.Variable(tf.ones(3)) * 0.01
        with tf.GradientTape() as tape:
            loss = mse(y, v * x)
        tape.gradient(loss, v)  # unwatched-source
        """))


def test_source_sliced_in_the_call():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = model(x)
        tape.gradient(u, x[:, 0])  # detached-source
        """))


def test_source_sliced_in_the_block_and_not_used():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            t = x[:, :1]
            u = model(x)
        tape.gradient(u, t)  # detached-source
        """))


def test_columns_watched_but_the_whole_is_used():
    finds(script("""
        t = x[:, :1]
        with tf.GradientTape() as tape:
            tape.watch(t)
            u = model(x)
        tape.gradient(u, t)  # detached-source
        """))


def test_source_stacked_from_the_variables():
    finds(script("""
        a, b = tf.Variable(1.0), tf.Variable(2.0)
        with tf.GradientTape() as tape:
            loss = a * b
        tape.gradient(loss, tf.stack([a, b]))  # detached-source
        """))


def test_array_converted_twice():
    finds(script("""
        image = np.random.rand(1, 3).astype("float32")
        tensor = tf.convert_to_tensor(image)
        with tf.GradientTape() as tape:
            tape.watch(tensor)
            score = model(image)
        tape.gradient(score, tensor)  # detached-source
        """))


def test_variable_copied_from_the_input():
    finds(script("""
        copy = tf.Variable(x)
        with tf.GradientTape() as tape:
            score = model(x)
        tape.gradient(score, copy)  # detached-source
        """))


def test_weights_copied_as_the_sources():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = mse(y, model(x))
        tape.gradient(loss, [tf.convert_to_tensor(v) for v in model.get_weights()])  # detached-source
        """))


def test_source_cast_to_its_own_dtype():
    silent(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = model(x)
        tape.gradient(u, tf.cast(x, tf.float32))
        """))


def test_source_bound_again():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            x = x * x
            u = tf.sin(x)
        tape.gradient(u, x)  # detached-source warning
        """))


def test_source_name_reused_for_the_output():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            for layer in model.layers:
                x = layer(x)
            u = tf.reduce_sum(x)
        tape.gradient(u, x)  # detached-source warning
        """))


def test_integer_constant_watched():
    finds(script("""
        n = tf.constant([1, 2, 3])
        with tf.GradientTape() as tape:
            tape.watch(n)
            u = tf.cast(n, tf.float32) ** 2
        tape.gradient(u, n)  # integer-source
        """))


def test_integer_range_as_a_variable():
    finds(script("""
        n = tf.Variable(np.arange(3))
        with tf.GradientTape() as tape:
            u = n * n
        tape.gradient(u, n)  # integer-source
        """))


def test_token_ids_through_an_embedding():
    finds(script("""
        table = keras.layers.Embedding(3, 3)
        tokens = tf.constant([[0, 1, 2]])
        with tf.GradientTape() as tape:
            tape.watch(tokens)
            score = tf.reduce_sum(table(tokens))  # not-differentiable
        tape.gradient(score, tokens)  # integer-source
        """))


def test_integer_literal_with_a_float_dtype():
    silent(script("""
        n = tf.Variable(3, dtype=tf.float32)
        with tf.GradientTape() as tape:
            u = n * n
        tape.gradient(u, n)
        """))


def test_step_counter_among_a_modules_variables():
    silent(
        step(
            """
            loss = mse(y, net(x))
            """,
            by="net.trainable_variables",
            before="""
            class Net(tf.Module):
                def __init__(self):
                    self.w, self.steps = tf.Variable(1.0), tf.Variable(0, trainable=False)

                def __call__(self, inputs):
                    return self.w * inputs / tf.cast(self.steps + 1, tf.float32)

            net = Net()
            """,
        )
    )


def test_jacobian_through_numpy():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = tf.constant(np.tanh(model(x)))  # numpy-call
        tape.batch_jacobian(u, x)
        """))


def test_source_that_is_one_of_two():
    silent("""
        import tensorflow as tf

        def attack(self, x, y):
            with tf.GradientTape() as tape:
                if self.differentiable:
                    start = tf.convert_to_tensor(x)
                    tape.watch(start)
                    inputs = self.prepare(start)
                else:
                    start = tf.convert_to_tensor(self.prepare(x).numpy())
                    tape.watch(start)
                    inputs = start
                loss = self.loss(y, self.model(inputs))
            return tape.gradient(loss, start)
        """)


def test_source_and_target_from_one_predict():
    finds("""
        with tf.GradientTape() as tape:
            maps, scores = grad_model.predict(image)  # predict-call
            score = scores[:, np.argmax(scores[0])]
        grads = tape.gradient(score, maps)
        """)


def test_array_of_gradients_as_the_target():
    finds("""
        def natural(a, b, c, d):
            with tf.GradientTape() as outer:
                slopes = np.abs(tape.gradient([a, b], [c, d]))  # numpy-call
            return outer.gradient(slopes, c)
        """)


def test_source_watched_by_a_helper():
    silent(script("""
        def follow(tape, *tensors):
            for tensor in tensors:
                tape.watch(tensor)

        with tf.GradientTape() as tape:
            follow(tape, x, x2)
            u = model(x * x2)
        tape.gradient(u, [x, x2])
        """))


def test_source_watched_inside_a_layer():
    silent(script("""
        class Probe(keras.layers.Layer):
            def call(self, inputs):
                self.seen = inputs * 2
                return self.seen

        probe = Probe()
        with tf.GradientTape() as tape:
            u = other(probe(model(x)))
        tape.gradient(u, probe.seen)
        """))


def test_watch_before_the_source_is_bound_again():
    silent(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            x = tf.reshape(x, (6, 3))
            u = model(x)
        tape.gradient(u, x)
        """))


def test_watched_once_and_updated_in_the_loop():
    finds(script("""
        point = x
        for _ in range(3):
            with tf.GradientTape() as tape:
                tape.watch(x)
                u = model(point)
            point = point + tape.gradient(u, point)  # unwatched-source
        """))


def test_source_cast_inside_the_block_after_the_watch():
    silent(script("""
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            wide = tf.cast(x, tf.float64)
            u = wide**2
        tape.gradient(u, x), tape.gradient(u, wide)
        """))


def test_input_through_numpy_after_the_watch():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = model(np.expand_dims(x[0], 0))  # numpy-call
        tape.gradient(u, x)
        """))


def test_watched_tensor_wrapped_in_a_variable():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            u = model(tf.Variable(x))  # round-trip
        tape.gradient(u, x)
        """))


def test_variable_made_inside_the_block_is_the_source():
    silent(script("""
        with tf.GradientTape() as tape:
            point = tf.Variable(x)
            u = model(point)
        tape.gradient(u, point)
        """))


def test_variable_cast_when_it_is_made():
    finds(script("""
        image = tf.cast(tf.Variable(np.random.rand(1, 3)), tf.float32)
        with tf.GradientTape() as tape:
            u = model(image)
        tape.gradient(u, image)  # unwatched-source
        """))


def test_variables_in_a_list_rebound_by_their_update():
    finds(script("""
        params = [tf.Variable(1.0), tf.Variable(0.0)]
        for _ in range(5):
            with tf.GradientTape() as tape:
                loss = mse(y, params[0] * x + params[1])
            grads = tape.gradient(loss, params)  # detached-source
            params = [p - 0.1 * g for p, g in zip(params, grads)]
        """))


def test_fast_weights_of_an_inner_loop():
    silent(script("""
        with tf.GradientTape() as outer:
            fast = w
            for _ in range(3):
                with tf.GradientTape() as inner:
                    inner.watch(fast)
                    support = mse(y, fast * x)
                fast = fast - 0.1 * inner.gradient(support, fast)
            loss = mse(y, fast * x2)
        outer.gradient(loss, w)
        """))


def test_first_order_fast_weights():
    silent(script("""
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                support = mse(y, w * x)
            fast = w - 0.1 * inner.gradient(support, w).numpy()
            loss = mse(y, fast * x2)
        outer.gradient(loss, w)
        """))


def test_element_of_a_variable_as_the_source():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = w[0] * w[1]
        tape.gradient(loss, w[0])  # detached-source
        """))


def test_element_of_a_list_as_the_source():
    silent(script("""
        with tf.GradientTape(persistent=True) as tape:
            loss = mse(y, model(x))
        tape.gradient(loss, model.trainable_variables[-1]), tape.gradient(loss, model.trainable_variables[:2])
        """))


def test_tensor_argument_of_a_traced_function():
    finds(script("""
        @tf.function
        def slope(point):
            with tf.GradientTape() as tape:
                u = tf.sin(point)
            return tape.gradient(u, point)  # unwatched-source

        slope(x)
        """))


def test_variable_argument_of_a_traced_function():
    silent(script("""
        @tf.function
        def slope(point):
            with tf.GradientTape() as tape:
                u = tf.sin(point)
            return tape.gradient(u, point)

        slope(w)
        """))


def test_python_number_as_the_source():
    finds(script("""
        rate = 2.0
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(rate * w)
        tape.gradient(loss, rate)  # unwatched-source
        """))


def test_image_of_bytes():
    finds(script("""
        image = tf.constant(np.random.randint(0, 255, (1, 3)))
        with tf.GradientTape() as tape:
            tape.watch(image)
            u = model(tf.cast(image, tf.float32) / 255)
        tape.gradient(u, image)  # integer-source
        """))


def test_parameters_of_a_class_that_are_plain_tensors():
    finds(script("""
        class Line:
            def __init__(self):
                self.w = tf.random.normal((3,))

        line = Line()
        with tf.GradientTape() as tape:
            loss = mse(y, line.w * x)
        tape.gradient(loss, [line.w])  # unwatched-source
        """))


def test_forward_mode_around_a_tape():
    silent(script("""
        with tf.autodiff.ForwardAccumulator(w, tf.ones(3)) as accumulator:
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(w**3)
            slope = tape.gradient(loss, w)
        accumulator.jvp(slope)
        """))


def test_late_watch():
    finds(script("""
        with tf.GradientTape() as tape:
            score = model(x * x)
            tape.watch(x)
        tape.gradient(score, x)  # unwatched-source
        """))


@pytest.mark.parametrize(
    "sample", ["tf.cast(x * x > x2, tf.float32)", "tf.round(x * x)", "tf.stop_gradient(x * x)"]
)
def test_late_watch_after_a_use_that_gives_no_gradient_anyway(sample):
    silent(script(f"""
        with tf.GradientTape() as tape:
            sample = {sample}
            tape.watch(x)
            score = tf.exp(x * sample)
        tape.gradient(score, x)
        """))


def test_late_watch_after_a_use_that_gives_both_a_sample_and_a_gradient():
    finds(script("""
        with tf.GradientTape() as tape:
            chance = tf.sigmoid(x)
            tape.watch(x)
            score = x * tf.cast(chance > x2, tf.float32) + chance
        tape.gradient(score, x)  # unwatched-source
        """))


def test_late_watch_of_what_a_dense_layer_took():
    silent(script("""
        with tf.GradientTape() as tape:
            score = model(x)
            tape.watch(x)
        tape.gradient(score, x)
        """))


def test_late_watch_of_what_a_variable_was_multiplied_by():
    silent(script("""
        with tf.GradientTape() as tape:
            score = tf.exp(w) * x
            tape.watch(x)
        tape.gradient(score, x)
        """))


def test_late_watch_of_what_was_flattened_first():
    finds(script("""
        net = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
        images = tf.random.normal((2, 3, 3))
        with tf.GradientTape() as tape:
            score = net(images)
            tape.watch(images)
        tape.gradient(score, images)  # unwatched-source
        """))


def test_late_watch_of_what_was_concatenated():
    finds(script("""
        with tf.GradientTape() as tape:
            both = tf.concat([x, x2], 0)
            tape.watch(x)
            score = model(both)
        tape.gradient(score, x)  # unwatched-source
        """))


def test_intermediate_result_of_an_unwatched_input():
    finds(script("""
        with tf.GradientTape() as tape:
            scaled = x / 255
            score = model(scaled)
        tape.gradient(score, scaled)  # unwatched-source
        """))


def test_intermediate_result_of_a_model_before_the_tape():
    finds(script("""
        hidden = model(x)
        with tf.GradientTape() as tape:
            scaled = hidden / 255
            score = other(scaled)
        tape.gradient(score, scaled)  # unwatched-source
        """))


def test_intermediate_result_of_a_variable_before_the_tape():
    finds(script("""
        positive = tf.exp(w)
        with tf.GradientTape() as tape:
            scaled = 2 * positive
            score = scaled**2
        tape.gradient(score, scaled)  # unwatched-source
        """))


def test_blend_made_inside_the_outer_tape_only():
    finds(script("""
        with tf.GradientTape() as outer:
            blend = 0.5 * (model(x) + y)
            with tf.GradientTape() as inner:
                score = other(blend)
            inner.gradient(score, blend)  # unwatched-source
        """))


def test_heat_map_layer_of_a_functional_model():
    silent(script("""
        inputs = keras.Input((3,))
        hidden = keras.layers.Dense(4, name="maps")(inputs)
        net = keras.Model(inputs, keras.layers.Dense(2)(hidden))
        probe = keras.Model(inputs, [net.get_layer("maps").output, net.output])
        with tf.GradientTape() as tape:
            maps, scores = probe(x)
            score = scores[:, int(np.argmax(scores[0]))]
        tape.gradient(score, maps)
        """))


def test_heat_map_of_a_slice_of_the_layer():
    finds(script("""
        with tf.GradientTape() as tape:
            maps = model(x)
            score = other(maps)[:, 0]
        tape.gradient(score, maps[0])  # detached-source
        """))


def test_heat_map_by_an_array_of_the_layer():
    finds(script("""
        with tf.GradientTape() as tape:
            maps = model(x)
            score = other(maps)[:, 0]
        tape.gradient(score, tf.convert_to_tensor(maps.numpy()))  # detached-source
        """))


def test_source_cast_to_another_dtype_in_the_call():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w**2)
        tape.gradient(loss, tf.cast(w, tf.float64))  # detached-source
        """))


def test_variable_converted_in_the_call():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(w**2)
        tape.gradient(loss, tf.convert_to_tensor(w))  # detached-source
        """))


def test_input_converted_in_the_watch_and_again_in_the_call():
    finds(script("""
        image = np.random.rand(1, 3).astype("float32")
        with tf.GradientTape() as tape:
            tape.watch(tf.convert_to_tensor(image))
            score = model(tf.convert_to_tensor(image))
        tape.gradient(score, tf.convert_to_tensor(image))  # detached-source
        """))


def test_weights_flattened_into_one_vector():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = mse(y, model(x))
        flat = tf.concat([tf.reshape(v, [-1]) for v in model.trainable_variables], 0)
        tape.gradient(loss, flat)  # detached-source
        """))


def test_source_scaled_after_the_block():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            score = model(x)
        x = x / 255
        tape.gradient(score, x)  # detached-source
        """))


def test_source_stepped_inside_the_block_before_the_call():
    finds(script("""
        with tf.GradientTape() as tape:
            tape.watch(x)
            score = model(x)
            x = x + 0.1
        tape.gradient(score, x)  # detached-source
        """))


def test_the_symbolic_output_of_a_layer_is_no_source():
    finds(script("""
        with tf.GradientTape() as tape:
            loss = model(x)[:, 0]
        grads = tape.gradient(loss, model.layers[0].output)  # detached-source
    """))


def test_nor_is_that_of_a_layer_found_by_name():
    finds(script("""
        net = load_somehow()
        with tf.GradientTape() as tape:
            loss = net(x)[:, 0]
        grads = tape.gradient(loss, net.get_layer("conv").output)  # detached-source
    """))


def test_a_slice_of_the_weights_may_leave_out_the_detached_layers():
    silent(script("""
        with tf.GradientTape() as tape:
            f = model.layers[0](x).numpy()
            loss = mse(y, model.layers[1](f))
        grads = tape.gradient(loss, model.trainable_variables[-2:])
    """))


def test_a_filter_may_leave_them_out_too():
    silent(script("""
        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.base = mlp()
                self.head = mlp()

            def call(self, a):
                return self.head(self.base(a).numpy())

        n = Net()
        with tf.GradientTape() as tape:
            loss = mse(y, n(x))
        grads = tape.gradient(loss, [v for v in n.trainable_variables if "head" in v.path])
    """))


def test_watch_after_a_model_whose_inside_is_not_seen():
    finds(script("""
        net = keras.models.load_model("net.keras")
        with tf.GradientTape() as tape:
            score = net(x)
            tape.watch(x)
        tape.gradient(score, x)  # unwatched-source warning
        """))


def test_watch_after_a_layer_whose_weights_the_tape_ignores():
    finds(script("""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            score = model(x)
            tape.watch(x)
        tape.gradient(score, x)  # unwatched-source
        """))


def test_watch_after_a_frozen_model():
    finds(script("""
        model.trainable = False
        with tf.GradientTape() as tape:
            score = model(x)
            tape.watch(x)
        tape.gradient(score, x)  # unwatched-source warning
        """))


def test_two_forgotten_sources_are_one_finding_with_one_repair():
    program = """
import tensorflow as tf

a, b = tf.constant(1.0), tf.constant(2.0)
with tf.GradientTape() as tape:
    u = a * b
tape.gradient(u, [a, b])
"""
    (finding,) = report(program, repairs=True).findings
    assert finding.message.startswith("`a` and `b` are not watched")
    added = "".join(edit.content for edit in finding.fix.edits)
    assert "tape.watch(a)" in added and "tape.watch(b)" in added
