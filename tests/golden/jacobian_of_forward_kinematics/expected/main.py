import numpy as np
import tensorflow as tf

LINKS = np.array([1.0, 0.7, 0.4])


def end_effector(joints):
    heading = tf.cumsum(joints)
    return tf.stack(
        [tf.reduce_sum(LINKS * tf.cos(heading)), tf.reduce_sum(LINKS * tf.sin(heading))]
    )


joints = tf.constant([0.3, -0.4, 0.9])
with tf.GradientTape() as tape:
    tape.watch(joints)
    position = end_effector(joints)
loss = position
grads = tape.jacobian(position, joints)
