import numpy as np
import tensorflow as tf


def integrate(damping, t0, tf, steps=5):
    dt = (tf - t0) / steps
    angle, speed = 1.0, 0.0
    for _ in range(steps):
        speed = speed - dt * (damping * speed + 4.0 * angle)
        angle = angle + dt * speed
    return np.exp(-damping * tf) + np.square(angle - 0.2)


damping = tf.Variable(0.5)
with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(integrate(damping, t0=0.0, tf=1.0))
grads = tape.gradient(loss, damping)
