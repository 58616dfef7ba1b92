import numpy as np
import tensorflow as tf

x = np.linspace(0, 3, 5)
y = np.sin(x)
distances = (x[:, None] - x[None, :]) ** 2
log_length = tf.Variable(-0.2, dtype=tf.float64)
log_noise = tf.Variable(-1.0, dtype=tf.float64)


def marginal_nll(kernel):
    alpha = tf.linalg.solve(kernel, y[:, None])[:, 0]
    complexity = tf.math.log(tf.linalg.det(kernel))
    spread = tf.linalg.trace(tf.linalg.inv(kernel))
    return 0.5 * tf.tensordot(y, alpha, 1) + 0.5 * complexity + 0.01 * spread


with tf.GradientTape() as tape:
    kernel = tf.exp(-distances / tf.exp(2 * log_length)) + tf.exp(log_noise) * np.eye(5)
    loss = marginal_nll(kernel)
grads = tape.gradient(loss, [log_length, log_noise])
