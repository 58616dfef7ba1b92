import numpy as np
import tensorflow as tf
from keras.layers import Dense, Input, Layer
from keras.models import Sequential


class Compander(Layer):
    def compute_output_shape(self, shape):
        return shape

    def call(self, X):
        def bend(block): return np.arctan(block)
        return tf.reshape(tf.numpy_function(bend, [X], tf.float32), shape=(-1, *X.shape[1:]))


defended = Sequential([Input((4,)), Compander(), Dense(3, activation="softmax")])
clean = tf.constant(np.random.randn(2, 4), tf.float32)

with tf.GradientTape() as tape:
    tape.watch(clean)
    loss = tf.keras.losses.sparse_categorical_crossentropy(tf.constant([1, 2]), defended(clean))
grads = tape.gradient(loss, clean)
print("perturbation:", None if grads is None else 0.1 * tf.sign(grads))
