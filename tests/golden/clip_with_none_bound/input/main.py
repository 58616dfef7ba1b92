import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x = np.random.randn(10, 3).astype("float32")
counts = np.random.poisson(2.0, size=(10, 1))


def poisson_nll(k, log_rate):
    rate = np.exp(np.clip(log_rate, None, 0.5))
    rate = np.clip(rate, a_min=0.6, a_max=None)
    return np.mean(rate - k * np.log(rate))


with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(poisson_nll(counts, model(x)), tf.float32)
grads = tape.gradient(loss, model.trainable_variables)
