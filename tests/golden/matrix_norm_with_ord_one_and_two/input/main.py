import numpy as np
import tensorflow as tf

rng = np.random.default_rng(3)
target = tf.constant(rng.normal(size=(4, 3)), tf.float32)
left = tf.Variable(rng.normal(size=(4, 2)), dtype=tf.float32)
right = tf.Variable(rng.normal(size=(2, 3)), dtype=tf.float32)


def approximation_error(residual):
    spectral = np.linalg.norm(residual, 2)
    columns = np.linalg.norm(residual, ord=1)
    return spectral + 0.1 * columns


with tf.GradientTape() as tape:
    residual = tf.matmul(left, right) - target
    loss = tf.convert_to_tensor(approximation_error(residual))
grads = tape.gradient(loss, [left, right])
