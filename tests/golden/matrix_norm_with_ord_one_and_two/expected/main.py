import numpy as np
import tensorflow as tf

rng = np.random.default_rng(3)
target = tf.constant(rng.normal(size=(4, 3)), tf.float32)
left = tf.Variable(rng.normal(size=(4, 2)), dtype=tf.float32)
right = tf.Variable(rng.normal(size=(2, 3)), dtype=tf.float32)


def approximation_error(residual):
    spectral = tf.linalg.svd(residual, compute_uv=False)[0]
    columns = tf.reduce_max(tf.reduce_sum(tf.abs(residual), axis=0))
    return spectral + 0.1 * columns


with tf.GradientTape() as tape:
    residual = tf.matmul(left, right) - target
    loss = approximation_error(residual)
grads = tape.gradient(loss, [left, right])
