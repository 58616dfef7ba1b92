import numpy as np
import tensorflow as tf

rng = np.random.default_rng(4)
embedding = tf.Variable(rng.normal(size=(4, 2)), dtype=tf.float32)
adjacency = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [1, 0, 0, 1], [0, 0, 1, 0]], dtype="float32")


def edge_logits(z):
    return tf.matmul(z, np.transpose(z))


with tf.GradientTape() as tape:
    logits = edge_logits(tf.tanh(embedding))
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(adjacency, logits))
grads = tape.gradient(loss, embedding)
