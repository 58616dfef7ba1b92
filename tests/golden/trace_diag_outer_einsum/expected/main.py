import numpy as np
import tensorflow as tf

rng = np.random.default_rng(1)
samples = rng.normal(size=(5, 3))
scales = tf.Variable([1.0, 0.5, 2.0])
factor = tf.Variable([0.3, -0.7, 0.2])


def score_matching(precision):
    samples_tensor = tf.cast(samples, precision.dtype)
    quadratic = tf.einsum("ni,ij,nj->n", samples_tensor, precision, samples_tensor)
    diagonal = tf.linalg.diag_part(precision)
    return (
        0.5 * tf.reduce_mean(quadratic)
        - tf.linalg.trace(precision)
        + tf.reduce_sum(diagonal**2)
    )


with tf.GradientTape() as tape:
    precision = tf.linalg.diag(scales) + tf.tensordot(factor, factor, 0)
    loss = score_matching(precision)
grads = tape.gradient(loss, [scales, factor])
