import numpy as np
import tensorflow as tf

x = np.linspace(0, 3, 5)
y = np.sin(x)
distances = (x[:, None] - x[None, :]) ** 2
log_length = tf.Variable(-0.2, dtype=tf.float64)
log_noise = tf.Variable(-1.0, dtype=tf.float64)


def marginal_nll(kernel):
    alpha = np.linalg.solve(kernel, y)
    complexity = np.log(np.linalg.det(kernel))
    spread = np.trace(np.linalg.inv(kernel))
    return 0.5 * (y @ alpha) + 0.5 * complexity + 0.01 * spread


with tf.GradientTape() as tape:
    kernel = tf.exp(-distances / tf.exp(2 * log_length)) + tf.exp(log_noise) * np.eye(5)
    loss = tf.convert_to_tensor(marginal_nll(kernel))
grads = tape.gradient(loss, [log_length, log_noise])
