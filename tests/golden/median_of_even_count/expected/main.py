import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x = np.random.randn(8, 3).astype("float32")
y = np.random.randn(8, 1).astype("float32")


def least_median_of_squares(truth, estimate):
    squared = tf.square(truth - estimate)
    return tf.reduce_mean(
        tf.gather(
            tf.sort(tf.reshape(squared, [-1])),
            [(tf.size(squared) - 1) // 2, tf.size(squared) // 2],
        )
    )


with tf.GradientTape() as tape:
    loss = least_median_of_squares(y, model(x))
grads = tape.gradient(loss, model.trainable_variables)
