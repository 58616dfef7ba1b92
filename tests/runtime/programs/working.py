"""Programs that do what their authors mean, though each takes values out of TensorFlow or gets a None."""

import numpy as np
import tensorflow as tf

keras = tf.keras
X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)
Y = np.array([[0.0], [1.0], [1.0], [0.0]], "float32")


def network(outputs=1):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(outputs)])


def logs_inside_the_block():
    model, history = network(), []
    with tf.GradientTape() as tape:
        out = model(X)
        history.append(np.mean(out))
        loss = tf.reduce_mean((out - Y) ** 2) + np.float32(0.5) + history.count(None)
        print(f"{loss:.3f}", loss.numpy(), out)
    return tape.gradient(loss, model.trainable_variables)


def bootstrapped_target():
    model = network(2)
    with tf.GradientTape() as tape:
        target = 1 + 0.9 * np.max(model(X[::-1].copy()), axis=1)
        loss = tf.reduce_mean((target - model(X)[:, 0]) ** 2)
    return tape.gradient(loss, model.trainable_variables)


def advantage_as_a_weight():
    model = network(2)
    with tf.GradientTape() as tape:
        out = model(X)
        advantage = Y[:, 0] - out[:, 1].numpy()
        loss = -tf.reduce_mean(out[:, 0] * advantage) + tf.reduce_mean((Y[:, 0] - out[:, 1]) ** 2)
    return tape.gradient(loss, model.trainable_variables)


def maximum_taken_off_and_added_back():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        logits = w * 3
        loss = np.max(logits) + tf.math.log(tf.reduce_sum(tf.exp(logits - np.max(logits))))
    return tape.gradient(loss, w)


def maximum_of_a_variable_taken_off_and_added_back():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = np.max(w) + tf.math.log(tf.reduce_sum(tf.exp(w - np.max(w))))
    return tape.gradient(loss, w)


def surrogate_that_reports_the_true_value():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        surrogate = tf.reduce_sum(w * w)
        loss = surrogate - surrogate.numpy() + 7.0
    return tape.gradient(loss, w)


def straight_through_rounding():
    w = tf.Variable([1.2, 2.7])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(w + (np.round(w) - w.numpy()))
    return tape.gradient(loss, w)


def divergence_from_a_detached_copy():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        old = tf.nn.softmax(w * 2).numpy()
        loss = np.sum(old * np.log(old)) - tf.reduce_sum(old * tf.nn.log_softmax(w))
    return tape.gradient(loss, w)


def policy_ratio_against_old_probabilities():
    model, advantage = network(2), Y[:, 0] - 0.5
    with tf.GradientTape() as tape:
        old = tf.nn.log_softmax(model(X))[:, 0].numpy()
        new = tf.nn.log_softmax(model(X))[:, 0]
        loss = -tf.reduce_mean((new - old) * advantage) + 0.1 * tf.reduce_mean(old - new)
    return tape.gradient(loss, model.trainable_variables)


def custom_gradient_around_numpy():
    @tf.custom_gradient
    def cube(x):
        return tf.constant(np.power(x, 3), tf.float32), lambda upstream: upstream * 3 * x * x

    w = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = cube(w * 1) + w
    return tape.gradient(loss, w)


def encoder_stopped_on_purpose():
    encoder, head = network(3), network()
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(head(tf.stop_gradient(encoder(X))))
    return tape.gradient(loss, head.trainable_variables + encoder.trainable_variables)[0]


def each_head_is_trained_in_its_turn():
    heads = [network(), network()]
    weights = heads[0].trainable_variables + heads[1].trainable_variables
    for head in heads:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(head(X))
        slopes = tape.gradient(loss, weights)
    return slopes[-1]


def zeros_asked_for():
    used, unused = tf.Variable(1.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        loss = used * 2
    return tape.gradient(loss, [used, unused], unconnected_gradients="zero")


def gradient_is_zero_at_the_optimum():
    w = tf.Variable(0.0)
    with tf.GradientTape() as tape:
        loss = w * w * tf.stop_gradient(w + 1)
    return tape.gradient(loss, w)


def last_bias_drops_out_of_a_derivative():
    model, x = network(), tf.constant(X)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = model(x)
        penalty = tf.reduce_sum(inner.gradient(y, x) ** 2)
    return outer.gradient(penalty, model.trainable_variables)[0]


def calls_a_function_that_splits():
    @tf.function
    def halves(x):
        return tf.split(x, 2) + [x]  # a list, which a careless callback would turn into a tuple

    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(halves(w * w)[0])
    return tape.gradient(loss, w)


def recomputes_its_gradient():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.recompute_grad(lambda x: x * x)(w * 2))
    return tape.gradient(loss, w)


def embeds_and_takes_a_jacobian():
    table, x = tf.Variable(X), tf.constant(X)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        loss = tf.reduce_sum(tf.gather(table, [0, 2]))
        y = x * x
    return tape.gradient(loss, table).values, tape.batch_jacobian(y, x), tape.jacobian(y, x)


def trains_with_fit():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(X, Y, batch_size=1, epochs=2, verbose=0, shuffle=False)
    return model.get_weights()


def layer_reads_its_weights_to_pick_a_branch():
    wrap = getattr(keras.layers, "SpectralNormalization", lambda layer: layer)
    model = keras.Sequential([keras.Input((3,)), wrap(keras.layers.Dense(2)), keras.layers.Dense(1)])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(X, training=True) ** 2)
    return tape.gradient(loss, model.trainable_variables)


def reads_buffers():
    w = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = w * w
        seen = memoryview(y).tolist(), np.array(y[0]).shape, np.array(tf.constant(["a", "b"])).tolist()
    assert seen == ([1.0, 4.0], (), [b"a", b"b"])
    return tape.gradient(y, w)


PROGRAMS = [f for f in list(globals().values()) if type(f) is type(network) and f is not network]

if __name__ == "__main__":
    for program in PROGRAMS:
        program()
