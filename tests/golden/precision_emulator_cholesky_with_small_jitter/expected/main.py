import numpy as np
import tensorflow as tf


def tf_symmetric(a):
    """a as NumPy reads a symmetric matrix: its lower triangle, mirrored."""
    lower = tf.linalg.band_part(a, -1, 0)
    return lower + tf.linalg.matrix_transpose(lower - tf.linalg.band_part(a, 0, 0))


class Emulator:
    """Gaussian process over the runs of a deterministic simulator."""

    def __init__(self, x, y):
        self.y = y
        self.squared_distances = (x[:, None] - x[None, :]) ** 2
        self.log_lengthscale = tf.Variable(-1.2)
        self.log_variance = tf.Variable(0.0)

    def negative_log_evidence(self):
        lengthscale = tf.cast(tf.exp(self.log_lengthscale), tf.float64)
        variance = tf.cast(tf.exp(self.log_variance), tf.float64)
        kernel = variance * tf.exp(-0.5 * self.squared_distances / lengthscale**2)
        factor = tf.linalg.cholesky(tf_symmetric(kernel + 1e-10 * np.eye(len(self.y))))
        whitened = tf.linalg.solve(factor, self.y[:, None])[:, 0]
        return 0.5 * tf.reduce_sum(whitened**2) + tf.reduce_sum(
            tf.math.log(tf.linalg.diag_part(factor))
        )


design = np.linspace(0, 1, 18)
emulator = Emulator(design, np.sin(5 * design) + design)
with tf.GradientTape() as tape:
    loss = emulator.negative_log_evidence()
grads = tape.gradient(loss, [emulator.log_lengthscale, emulator.log_variance])
