import numpy as np
import tensorflow as tf

weights = tf.Variable([[0.5, -1.0], [2.0, 0.3]])
with tf.GradientTape() as tape:
    spread = np.std(np.log1p(weights.numpy() ** 2), axis=0)
    loss = tf.convert_to_tensor(
        np.sum(spread), dtype=tf.float32
    )
grads = tape.gradient(loss, weights)
