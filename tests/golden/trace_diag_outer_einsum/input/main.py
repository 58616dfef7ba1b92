import numpy as np
import tensorflow as tf

rng = np.random.default_rng(1)
samples = rng.normal(size=(5, 3))
scales = tf.Variable([1.0, 0.5, 2.0])
factor = tf.Variable([0.3, -0.7, 0.2])


def score_matching(precision):
    quadratic = np.einsum("ni,ij,nj->n", samples, precision, samples)
    diagonal = np.diag(precision)
    return 0.5 * quadratic.mean() - np.trace(precision) + np.sum(diagonal**2)


with tf.GradientTape() as tape:
    precision = np.diag(scales) + np.outer(factor, factor)
    loss = tf.convert_to_tensor(score_matching(precision), tf.float32)
grads = tape.gradient(loss, [scales, factor])
