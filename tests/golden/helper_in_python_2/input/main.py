import tensorflow as tf

from legacy import penalty

w = tf.Variable([0.5, -1.0, 2.0])
with tf.GradientTape() as tape:
    loss = penalty(w)
grads = tape.gradient(loss, w)
