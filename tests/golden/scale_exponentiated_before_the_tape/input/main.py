import math

import tensorflow as tf


class Gaussian:
    def __init__(self, centre, width):
        self.centre, self.width = centre, width

    def log_prob(self, x):
        z = (x - self.centre) / self.width
        return -0.5 * z * z - tf.math.log(self.width) - 0.5 * math.log(2 * math.pi)


centre = tf.Variable([1.2], trainable=True)
log_width = tf.Variable([0.4], trainable=True)
belief = Gaussian(centre, tf.exp(log_width))

with tf.GradientTape() as tape:
    loss = -tf.reduce_sum(belief.log_prob(tf.constant([0.3, 2.9, 4.0])))

grads = tape.gradient(loss, [centre, log_width])
print(loss.numpy(), grads)
