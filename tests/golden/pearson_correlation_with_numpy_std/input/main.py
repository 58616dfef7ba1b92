import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, use_bias=False)])
x = np.random.randn(8, 3).astype("float32")
ratings = np.random.randn(8, 1).astype("float32")


def correlation(truth, estimate):
    covariance = tf.reduce_mean((estimate - tf.reduce_mean(estimate)) * (truth - np.mean(truth)))
    return covariance / (np.std(estimate) * np.std(truth))


with tf.GradientTape() as tape:
    loss = 1 - correlation(ratings, model(x))
grads = tape.gradient(loss, model.trainable_variables)
