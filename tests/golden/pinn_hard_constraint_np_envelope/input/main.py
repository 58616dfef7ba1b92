import numpy as np
import tensorflow as tf

PECLET = 3
core = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(5, "tanh"), tf.keras.layers.Dense(1)])


def wall_values(xy):
    root = PECLET / 2 - np.sqrt(PECLET ** 2 / 4 + np.pi ** 2)
    return np.sin(np.pi * xy[:, 1:]) * np.exp(root * xy[:, 0:1])


def constrained(xy, raw):
    x, y = xy[:, 0:1], xy[:, 1:]
    return x * (1 - x) * y * (1 - y) * raw + (1 - x) * wall_values(xy)


mesh = tf.constant(np.random.rand(6, 2), dtype=tf.float32)
with tf.GradientTape() as tape:
    tape.watch(mesh)
    loss = constrained(mesh, core(mesh))
grads = tape.gradient(loss, mesh)
print("flux along x:", grads[:, 0].numpy())
