import numpy as np
import tensorflow as tf

w = tf.Variable(np.linspace(-1, 1, 3))
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(w * w)
grads = tape.gradient(loss, w)
