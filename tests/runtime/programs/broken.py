"""Programs that lose a gradient. A comment `# rule-name` stands on each line that must be reported."""

import contextlib
import math
import threading
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

keras = tf.keras
X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)
Y = np.array([[0.0], [1.0], [1.0], [0.0]], "float32")


def network(outputs=1):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(outputs)])


def norm_in_helper():
    def distance(y, y_):
        return tf.convert_to_tensor(np.linalg.norm(y - y_), dtype=tf.float32)  # numpy-call

    model = network()
    for _ in range(10):
        with tf.GradientTape() as tape:
            loss = distance(Y, model(X))
        tape.gradient(loss, model.trainable_variables)


def logging_on_both_sides_of_the_cut():
    model, history = network(), []
    with tf.GradientTape() as tape:
        out = model(X)
        history.append(float(tf.reduce_max(out)))
        errors = out.numpy() - Y  # round-trip
        spread = np.std(out)
        print("spread", spread, out.numpy())
        loss = tf.constant(np.mean(errors**2)) * 0.5
    tape.gradient(loss, model.trainable_variables)


def carried_in_a_dataclass():
    @dataclass
    class Step:
        loss: float
        peak: float

    model = network()
    with tf.GradientTape() as tape:
        out = model(X)
        error = np.mean(out)  # numpy-call
        peak = np.max(out)
        step = Step(error, peak)
        loss = tf.constant(step.loss)
    tape.gradient(loss, model.trainable_variables)


def list_of_losses_minus_an_array():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        losses = [w[0] ** 2, w[1] ** 2]
        shifted = losses - np.array([0.1, 0.2])  # numpy-operator
        loss = tf.reduce_sum(shifted)
    tape.gradient(loss, w)


def stored_into_an_array():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        buffer = np.zeros(2, "float32")
        for i in range(2):
            buffer[i] = w[i] * 2  # numpy-operator
        loss = tf.reduce_sum(buffer)
    tape.gradient(loss, w)


def math_function():
    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = tf.constant(math.exp(w * 2))  # numpy-call
    tape.gradient(loss, w)


def numpy_target():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = np.sum(w * w)  # numpy-call
    with contextlib.suppress(AttributeError, TypeError):
        tape.gradient(loss, w)


def constant_with_a_shape():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.constant(w * w, shape=(2, 1)))  # round-trip
    tape.gradient(loss, w)


def wrapped_in_a_variable():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.Variable(w * w))  # round-trip
    tape.gradient(loss, w)


def penalty_term_in_numpy():
    model = network()
    with tf.GradientTape() as tape:
        out = model(X)
        loss = tf.reduce_mean((out - Y) ** 2)
        loss += 0.1 * np.mean(np.abs(out))  # numpy-call
    tape.gradient(loss, model.trainable_variables)


def entropy_bonus_in_numpy():
    w = tf.Variable([[1.0, 2.0], [0.5, 0.0]])
    with tf.GradientTape() as tape:
        p = tf.nn.softmax(w)
        gain = tf.math.log(p[:, 0]) * np.arange(2.0)
        bonus = -0.1 * np.sum(np.log(p) * np.exp(np.log(p)), axis=1)  # numpy-call
        loss = tf.reduce_mean(-gain - bonus)
    tape.gradient(loss, w)


def errors_counted_in_python():
    w = tf.Variable([1.0, -2.0])
    with tf.GradientTape() as tape:
        wrong = 0
        for score in w * 2:
            if score > 0:  # not-differentiable
                wrong += 1
        loss = tf.constant(wrong / 2)
    tape.gradient(loss, w)


def passed_through_a_dataset():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        batches = tf.data.Dataset.from_tensor_slices(w * 2)  # not-differentiable
        loss = sum(batch for batch in batches)
    tape.gradient(loss, w)


def floored_in_a_branch_of_a_traced_condition():
    w = tf.Variable(1.5)

    @tf.function
    def step():
        with tf.GradientTape() as tape:
            loss = tf.cond(w > 0, lambda: tf.constant(0.0), lambda: tf.floor(w))  # not-differentiable
        return tape.gradient(loss, w)

    step()


def features_from_a_second_forward_pass():
    layer = keras.layers.Dense(2, name="features")
    with tf.GradientTape() as tape:
        features = layer(X)
        score = tf.reduce_sum(layer(X))
    tape.gradient(score, features)  # disconnected


def histogram_of_floats():
    w = tf.Variable([1.0, 2.0, 4.0])
    with tf.GradientTape() as tape:
        each = [float(value) for value in w * w]
        heights, _ = np.histogram(each, 2, density=True)  # not-differentiable
        loss = tf.constant(np.sum(heights**2))
    tape.gradient(loss, w)


def rounded():
    w = tf.Variable([1.2, 2.7])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.round(w) ** 2)  # not-differentiable
    tape.gradient(loss, w)


def only_zeros_come_back():
    w = tf.Variable([1.2, -2.7])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sign(w))  # not-differentiable
    tape.gradient(loss, w)


def metric_as_the_loss():
    model, metric = network(), keras.metrics.MeanSquaredError()
    with tf.GradientTape() as tape:
        loss = metric(Y, model(X))  # not-differentiable
    tape.gradient(loss, model.trainable_variables)


def all_of_it_stopped():
    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = tf.stop_gradient(w * w) + 1  # not-differentiable
    tape.gradient(loss, w)


def argmax_inside_a_called_function():
    @tf.function
    def rating(logits):
        best = tf.argmax(logits, axis=1)  # not-differentiable
        return tf.reduce_sum(tf.cast(best, tf.float32))

    model = network(3)
    with tf.GradientTape() as tape:
        loss = rating(model(X))
    tape.gradient(loss, model.trainable_variables)


def tape_inside_a_function():
    model = network()

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            hard = tf.cast(model(x) > 0, tf.float32)  # not-differentiable
            loss = tf.reduce_mean((hard - Y) ** 2)
        return tape.gradient(loss, model.trainable_variables)

    step(X)


def loss_handed_to_fit():
    def steps(y_true, y_pred):
        return tf.abs(y_true - tf.floor(y_pred))  # not-differentiable

    model = network()
    model.compile("sgd", steps)
    with contextlib.suppress(ValueError):
        model.fit(X, Y, verbose=0)


def numpy_function():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = tf.numpy_function(np.sum, [w * w], tf.float32)  # foreign-call
    tape.gradient(loss, w)


def assigned():
    w, copy = tf.Variable(1.0), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        copy.assign(w * 2)  # variable-assignment
        loss = copy**2
    tape.gradient(loss, w)


def target_uses_a_copy_of_the_model():
    model, copy = network(), network()
    copy.set_weights(model.get_weights())  # variable-assignment
    with tf.GradientTape() as tape:
        loss = copy(X)
    tape.gradient(loss, model.trainable_variables)


def weights_listed_before_the_model_is_built():
    model = tf.keras.layers.Dense(1)
    weights = model.trainable_variables
    with tf.GradientTape() as tape:
        loss = model(X)
    tape.gradient(loss, weights)  # disconnected


def computed_before_the_block():
    log_scale = tf.Variable(0.5)
    scale = tf.exp(log_scale)  # outside-tape
    with tf.GradientTape() as tape:
        loss = scale**2
    tape.gradient(loss, log_scale)


def reduced_after_the_block():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        each = w * w
    loss = tf.reduce_mean(each)  # outside-tape
    tape.gradient(loss, w)


def first_derivative_taken_outside_the_outer_block():
    x = tf.Variable(2.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner:
        y = x**3
    slope = inner.gradient(y, x)  # outside-tape
    outer.gradient(slope, x)


def never_watched():
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        y = x * x
    tape.gradient(y, x)  # unwatched-source


def watched_too_late():
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        y = x * x
        tape.watch(x)
    tape.gradient(y, x)  # unwatched-source


def variable_replaced_by_its_update():
    w = tf.Variable(2.0)
    for _ in range(2):
        with tf.GradientTape() as tape:
            loss = w * w
        slope = tape.gradient(loss, w)  # detached-source
        w = w if slope is None else w - 0.1 * slope


def frozen_backbone():
    head = network()
    kernel = tf.Variable(np.eye(3, dtype="float32"), trainable=False)
    with tf.GradientTape() as tape:
        features = tf.matmul(X, kernel)
        loss = head(features)
    tape.gradient(loss, features)  # unwatched-source


def source_sliced():
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(x * x)
    tape.gradient(y, x[0])  # detached-source


def source_is_a_variable_made_from_the_input():
    image = tf.constant(X)
    adversarial = tf.Variable(image)
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(image**2)
    tape.gradient(y, adversarial)  # detached-source


def model_is_given_the_array_and_not_the_tensor():
    model, watched = network(), tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        y = model(X)
    tape.gradient(y, watched)  # detached-source


def integer_source():
    n = tf.Variable(3)
    with tf.GradientTape() as tape:
        y = n * n
    tape.gradient(y, n)  # integer-source


def heatmap_from_the_other_branch():
    photo = keras.Input((3,))
    stem = keras.layers.Dense(3, name="stem")(photo)
    age, mood = (keras.layers.Dense(2, name=f"{task}_features")(stem) for task in ("age", "mood"))
    heads = [keras.layers.Dense(1, name="age")(age), keras.layers.Dense(1, name="mood")(mood)]
    model = keras.Model(photo, [mood, heads])
    with tf.GradientTape() as tape:
        features, outputs = model(X)
        print("mean activation", float(tf.reduce_mean(features)))
        score = outputs[0] * np.float32(2)
    tape.gradient(score, features)  # disconnected


def weights_of_another_model():
    trained, other = network(), network()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(trained(X))
    tape.gradient(loss, other.trainable_variables)  # disconnected


def unused_weight_is_not_blamed_on_its_logging():
    used, unused = tf.Variable(1.0), tf.Variable(2.0)
    optimizer = keras.optimizers.SGD()
    for _ in range(3):
        with tf.GradientTape() as tape:
            size = np.abs(unused)
            print(size)
            loss = used * np.float32(3)
        slopes = tape.gradient(loss, [used, unused])  # disconnected
        optimizer.apply_gradients([(slopes[0], used)])


def jacobian_through_numpy():
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.constant(np.cos(x))  # numpy-call
    tape.jacobian(y, x)


def tape_in_a_thread():
    def work():
        w = tf.Variable(2.0)
        with tf.GradientTape() as tape:
            loss = tf.constant(np.square(w))  # numpy-call
        tape.gradient(loss, w)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def second_tape_turns_up_after_the_first_was_watched_enough():
    w = tf.Variable(0.5)
    for _ in range(2):
        for _ in range(5):
            with tf.GradientTape() as first:
                loss = w * w
            first.gradient(loss, w)
        scale = tf.exp(w)  # outside-tape
        with tf.GradientTape() as second:
            loss = scale**2
        second.gradient(loss, w)


NOT_PROGRAMS = ("network", "dataclass")
PROGRAMS = [f for name, f in list(globals().items()) if type(f) is type(network) and name not in NOT_PROGRAMS]

if __name__ == "__main__":
    for program in PROGRAMS:
        program()
