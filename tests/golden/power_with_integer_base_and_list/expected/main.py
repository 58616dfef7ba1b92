import tensorflow as tf

gains_db = tf.Variable([3.0, -2.0, 1.5])
wanted = [1.5, 0.8, 1.1]


def mismatch(gains):
    errors = []
    for i, level in enumerate(wanted):
        amplitude = 10 ** (gains[i] / 20)
        errors.append(amplitude - level)
    squared = tf.pow(tf.stack(errors), 2)
    return tf.reduce_sum(squared) / len(squared)


with tf.GradientTape() as tape:
    loss = mismatch(gains_db)
grads = tape.gradient(loss, gains_db)
