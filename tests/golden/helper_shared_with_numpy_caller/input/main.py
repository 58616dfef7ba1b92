import json

import numpy as np
import tensorflow as tf
from tensorflow import keras


def squared_distances(a, b):
    return np.sum(np.square(a[:, None] - b[None]), axis=-1)


def nearest_neighbours(points):
    table = squared_distances(points, points)
    assert isinstance(table, np.ndarray) and table.dtype == np.float64
    np.fill_diagonal(table, np.inf)
    return table.argmin(axis=1)


data = np.random.rand(6, 3)
neighbours = nearest_neighbours(data)
print(json.dumps(neighbours.tolist()))

encoder = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
centroids = tf.Variable([[0.0, 1.0], [1.0, -1.0]])
with tf.GradientTape() as tape:
    table = squared_distances(encoder(data), centroids)
    loss = tf.reduce_mean(tf.reduce_min(table, axis=1))
grads = tape.gradient(loss, encoder.trainable_variables + [centroids])
