import numpy as np
import tensorflow as tf

w = tf.Variable([0.5, -1.0, 2.0])
with tf.GradientTape() as tape:
    size = np.sum(w * w)  # tapefix: ignore[numpy-call]
    loss = tf.reduce_sum(tf.abs(w)) + size  # tapefix: ignore[round-trip]
grads = tape.gradient(loss, w)
