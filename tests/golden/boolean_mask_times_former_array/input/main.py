import numpy as np
import tensorflow as tf

weights = tf.Variable([[0.5, -1.0], [1.5, 0.25], [-0.75, 2.0]])
inputs = tf.constant(np.random.randn(4, 3), dtype=tf.float32)

with tf.GradientTape() as tape:
    hidden = tf.matmul(inputs, weights).numpy()
    active = hidden * (hidden > 0)
    ends = active[[0, -1]]
    loss = tf.convert_to_tensor(ends.sum() + 0.1 * active.mean())
grads = tape.gradient(loss, weights)
