import numpy as np
import tensorflow as tf

queries = tf.Variable(np.random.randn(3, 4), dtype=tf.float32)
keys = tf.constant(np.random.randn(5, 4), tf.float32)
values = tf.constant(np.random.randn(5, 2), tf.float32)
wanted = tf.constant(np.random.randn(3, 2), tf.float32)


def attend(q, k, v):
    scores = tf.exp(tf.matmul(q, k, transpose_b=True) / np.sqrt(k.shape[-1]))
    weights = scores / np.sum(scores, axis=-1)[:, np.newaxis]
    return weights @ v


with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(attend(queries, keys, values) - wanted))
grads = tape.gradient(loss, queries)
