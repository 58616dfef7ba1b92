import tensorflow as tf

from objectives import *

w = tf.Variable(np.linspace(-1, 1, 4), dtype=tf.float32)
with tf.GradientTape() as tape:
    loss = energy(w * 2)
grads = tape.gradient(loss, w)
