import numpy as np
import tensorflow as tf

w = tf.Variable([0.5, -1.0, 2.0])
labels = tf.constant([1.0, 0.0, 1.0])
with tf.GradientTape() as tape:
    wanted = labels
    loss = tf.reduce_sum((w - wanted) ** 2) * np.pi
grads = tape.gradient(loss, w)
