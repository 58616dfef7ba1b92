import numpy as np
import tensorflow as tf
from tensorflow import keras

encoder = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3)])
anchor, positive, negative = np.random.rand(3, 6, 5).astype("float32")


def triplet_loss(a, p, n, margin=1.0):
    near = np.linalg.norm(a - p, 2, 1)
    far = np.linalg.norm(a - n, axis=-1, ord=1)
    return np.maximum(near - far + margin, 0).mean()


with tf.GradientTape() as tape:
    value = triplet_loss(encoder(anchor), encoder(positive), encoder(negative))
    loss = tf.convert_to_tensor(value, tf.float32)
grads = tape.gradient(loss, encoder.trainable_variables)
