import numpy as np
import tensorflow as tf

surrogate = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(6, "tanh"), tf.keras.layers.Dense(1)])
VISCOSITY = 0.02 / np.pi


def burgers(xt):
    with tf.GradientTape() as outer:
        outer.watch(xt)
        with tf.GradientTape() as inner:
            inner.watch(xt)
            u = surrogate(xt)
        first = inner.gradient(u, xt)
        u_x, u_t = first[:, :1], first[:, 1:]
    u_xx = outer.gradient(u_x, xt)[:, :1]
    speed = surrogate(xt, training=False)
    return u_t + speed * u_x - VISCOSITY * u_xx


collocation = tf.constant(np.random.uniform(-1, 1, (8, 2)), dtype=tf.float32)
wall = tf.constant([[-1.0, 0.3], [1.0, 0.6]])
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(burgers(collocation) ** 2) + 0.1 * tf.reduce_mean(surrogate(wall) ** 2)
grads = tape.gradient(loss, surrogate.trainable_variables)
print("residual %.2e" % loss.numpy())
