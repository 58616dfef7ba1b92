import numpy as np
import tensorflow as tf
from tensorflow import keras

x = np.random.randn(8, 4).astype("float32")
labels = np.array([1, -1, -1, 1, 1, -1, 1, -1])
svm = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])


def hinge(y, scores):
    margins = y * tf.cast(tf.squeeze(scores), tf.float64)
    return tf.reduce_sum(tf.maximum(1 - margins, 0)) / len(y)


with tf.GradientTape() as tape:
    loss = tf.cast(hinge(labels, svm(x)), tf.float32)
grads = tape.gradient(loss, svm.trainable_variables)
