import numpy as np
import tensorflow as tf

net = tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(6, "tanh"), tf.keras.layers.Dense(1)])


def start_profile(pts):
    return np.cos(pts[:, 0:1])


def residual(pts):
    with tf.GradientTape() as g2:
        g2.watch(pts)
        with tf.GradientTape() as g1:
            g1.watch(pts)
            u = net(pts)
        du = g1.gradient(u, pts)
        u_x, u_t = du[:, 0:1], du[:, 1:]
    u_xx = g2.gradient(u_x, pts)[:, 0:1]
    return (
        u_t - u_xx
        - 2 * np.cos(pts[:, 0:1]) * np.exp(pts[:, 1:])
    )


@tf.function
def train_step(inside, edge, edge_values):
    with tf.GradientTape() as tape:
        total = tf.reduce_mean(residual(inside) ** 2) + tf.reduce_mean((net(edge) - edge_values) ** 2)
    return total, tape.gradient(total, net.trainable_variables)


inside = np.random.rand(8, 2).astype("float32")
edge = inside * np.float32([1, 0])
loss, grads = train_step(tf.constant(inside), tf.constant(edge), start_profile(edge))
