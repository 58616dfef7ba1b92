import numpy as np
import tensorflow as tf
from tensorflow import keras

encoder = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)])
view_a = np.random.randn(4, 5).astype("float32")
view_b = view_a + 0.3 * np.random.randn(4, 5).astype("float32")


def unit(z):
    return z / np.linalg.norm(z, axis=1, keepdims=True)


with tf.GradientTape() as tape:
    logits = tf.matmul(unit(encoder(view_a)), unit(encoder(view_b)), transpose_b=True) / 0.5
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(np.arange(4), logits))
grads = tape.gradient(loss, encoder.trainable_variables)
