import numpy as np
import tensorflow as tf
from tensorflow import keras

generator = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
noise_a, noise_b = np.random.randn(2, 3, 2).astype("float32")
real = np.random.randn(6, 3).astype("float32")
directions = np.random.randn(4, 3).astype("float32")
real_sorted = np.sort(directions @ real.T)

with tf.GradientTape() as tape:
    fake = np.concatenate((generator(noise_a), generator(noise_b)))
    projected = np.sort(directions @ fake.T)
    loss = tf.reduce_mean((projected - real_sorted) ** 2)
grads = tape.gradient(loss, generator.trainable_variables)
