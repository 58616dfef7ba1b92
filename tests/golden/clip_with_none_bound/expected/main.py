import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x = np.random.randn(10, 3).astype("float32")
counts = np.random.poisson(2.0, size=(10, 1))


def poisson_nll(k, log_rate):
    rate = tf.exp(tf.minimum(log_rate, 0.5))
    rate = tf.maximum(rate, 0.6)
    return tf.reduce_mean(rate - k * tf.math.log(rate))


with tf.GradientTape() as tape:
    loss = poisson_nll(counts, model(x))
grads = tape.gradient(loss, model.trainable_variables)
