import numpy as np
import scipy as sp
import scipy.interpolate
import tensorflow as tf

temperature = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(5, "tanh"), tf.keras.layers.Dense(1)])


def conductivity(where):
    knots = np.linspace(-1, 1, 6)
    measured = np.array([0.4, 0.4, 0.5, 2.0, 3.0, 3.0])
    curve = sp.interpolate.Rbf(knots, measured, function="cubic", smooth=0)
    return curve(where).astype("float32")


x = tf.reshape(tf.linspace(-0.9, 0.9, 7), (-1, 1))
with tf.GradientTape() as outer:
    outer.watch(x)
    with tf.GradientTape() as inner:
        inner.watch(x)
        T = temperature(x)
    k = conductivity(x[:, 0:1])
    loss = inner.gradient(T, x) * k
grads = outer.gradient(loss, x)
print("divergence of the flux:", grads.numpy().ravel())
