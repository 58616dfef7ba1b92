import tensorflow as tf
from numpy import *

phase = tf.Variable(0.3)
gain = tf.Variable(0.8)
t = linspace(0, 1, 8)
signal = 1.2 * sin(2 * pi * t + 0.9)


def energy(residual):
    return tf.reduce_sum(residual**2) / len(residual)


with tf.GradientTape() as tape:
    wave = gain * tf.sin(2 * pi * t + phase)
    loss = energy(wave - signal)
grads = tape.gradient(loss, [phase, gain])
