from numpy import sin, pi, linspace, float32
import tensorflow as tf
from tensorflow.keras import layers, Sequential, Input


class HeatSolver:
    def __init__(self):
        self.u = Sequential([Input((2,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
        self.rate = tf.Variable(1.5)

    def forcing(self, x, t):
        return -tf.exp(-self.rate * t) * tf.sin(pi * x)

    @tf.function
    def gradients(self, x, t):
        unknowns = self.u.trainable_variables + [self.rate]
        with tf.GradientTape() as tape:
            with tf.GradientTape() as inner:
                inner.watch(t)
                field = self.u(tf.concat([x, t], 1))
            mismatch = inner.gradient(field, t) + field - self.forcing(x, t)
            mse = tf.reduce_mean(tf.square(mismatch))
        return mse, tape.gradient(mse, unknowns)


grid = linspace(0.1, 0.9, 7, dtype=float32).reshape(-1, 1)
solver = HeatSolver()
loss, grads = solver.gradients(tf.constant(grid), tf.constant(grid[::-1] / 2))
print(f"{loss:.3e}", sin(pi * grid).max())
