import numpy as np
import tensorflow as tf

LINKS = np.array([1.0, 0.7, 0.4])


def end_effector(joints):
    heading = np.cumsum(joints)
    return np.stack([np.sum(LINKS * np.cos(heading)), np.sum(LINKS * np.sin(heading))])


joints = tf.constant([0.3, -0.4, 0.9])
with tf.GradientTape() as tape:
    tape.watch(joints)
    position = tf.convert_to_tensor(end_effector(joints), dtype=tf.float32)
loss = position
grads = tape.jacobian(position, joints)
