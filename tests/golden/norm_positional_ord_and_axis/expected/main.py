import numpy as np
import tensorflow as tf
from tensorflow import keras

encoder = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)])
anchor, positive, negative = np.random.rand(3, 6, 5).astype("float32")


def triplet_loss(a, p, n, margin=1.0):
    near = tf.norm(a - p, axis=1)
    far = tf.norm(a - n, ord=1, axis=-1)
    return tf.reduce_mean(tf.maximum(near - far + margin, 0))


with tf.GradientTape() as tape:
    value = triplet_loss(encoder(anchor), encoder(positive), encoder(negative))
    loss = value
grads = tape.gradient(loss, encoder.trainable_variables)
