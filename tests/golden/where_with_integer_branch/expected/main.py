import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
x = np.random.randn(6, 3).astype("float32")
depth = np.random.randn(6, 2).astype("float32")
valid = np.array([[1, 0], [1, 1], [0, 1], [1, 1], [1, 0], [1, 1]])


def masked_huber(truth, estimate, mask, delta=1):
    error = tf.abs(estimate - truth)
    penalty = tf.where(error < delta, 0.5 * error**2, delta * (error - 0.5 * delta))
    return tf.reduce_sum(tf.where(tf.cast(mask, tf.bool), penalty, 0)) / mask.sum()


with tf.GradientTape() as tape:
    loss = tf.cast(masked_huber(depth, model(x), valid), tf.float32)
grads = tape.gradient(loss, model.trainable_variables)
