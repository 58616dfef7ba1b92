import numpy as np
import tensorflow as tf

gains_db = tf.Variable([3.0, -2.0, 1.5])
wanted = [1.5, 0.8, 1.1]


def mismatch(gains):
    errors = []
    for i, level in enumerate(wanted):
        amplitude = np.power(10, gains[i] / 20)
        errors.append(amplitude - level)
    squared = np.power(errors, 2)
    return sum(squared) / len(squared)


with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(mismatch(gains_db), dtype=np.float32)
grads = tape.gradient(loss, gains_db)
