import math

import tensorflow as tf

torques = tf.Variable([0.5, -0.2, 0.3, 0.1, 0.4, -0.1])
DT = 0.2


def rollout(controls):
    angle, speed = tf.constant(0.4), tf.constant(0.0)
    for u in tf.unstack(controls):
        speed = speed + DT * (u - 9.81 * math.sin(angle))
        angle = angle + DT * speed
    return angle


with tf.GradientTape() as tape:
    loss = tf.square(rollout(torques) - math.pi / 2)
grads = tape.gradient(loss, torques)
