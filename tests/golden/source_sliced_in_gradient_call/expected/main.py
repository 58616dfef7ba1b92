import numpy as np
import tensorflow as tf

points = tf.constant(np.random.rand(6, 2))
with tf.GradientTape() as tape:
    tape.watch(points)
    loss = tf.reduce_sum(tf.sin(points[:, 0]) * points[:, 1])
grads = tape.gradient(loss, points)[:, 0]
