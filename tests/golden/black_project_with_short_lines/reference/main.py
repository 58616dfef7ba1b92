import numpy as np
import tensorflow as tf

weights = tf.Variable([[0.5, -1.0], [2.0, 0.3]])
with tf.GradientTape() as tape:
    spread = tf.math.reduce_std(tf.math.log(1 + weights**2), 0)
    loss = tf.convert_to_tensor(
        spread[0] + spread[1], dtype=tf.float32
    )
grads = tape.gradient(loss, weights)
