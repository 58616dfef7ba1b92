import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
returns = rng.normal(0.05, 0.3, size=(12, 4))
expected = returns.mean(axis=0)
logits = tf.Variable([0.2, -0.1, 0.4, 0.0])
loadings = tf.Variable(rng.normal(size=(4, 2)), dtype=tf.float32)

with tf.GradientTape() as tape:
    weights = tf.nn.softmax(logits)
    covariance = tf.matmul(loadings, tf.transpose(loadings))
    exposure = tf.linalg.matvec(covariance, weights)
    risk = tf.tensordot(weights, exposure, 1)
    gain = tf.tensordot(tf.cast(expected, weights.dtype), weights, 1)
    loss = risk - 2.0 * gain
grads = tape.gradient(loss, [logits, loadings])
