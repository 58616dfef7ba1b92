import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)])
image = tf.constant(np.random.rand(2, 4), tf.float32)
delta = tf.Variable(np.random.uniform(-0.2, 0.2, (2, 4)), dtype=tf.float32)
budget = 0.05

with tf.GradientTape() as tape:
    logits = model(image + delta)
    runner_up = tf.reduce_max(logits[:, 1:], axis=1)
    margin = tf.maximum(logits[:, 0] - runner_up, -5)
    excess = tf.maximum(tf.reduce_max(tf.abs(delta)) - budget, 0)
    loss = tf.reduce_sum(margin) + 10 * excess
grads = tape.gradient(loss, delta)
