"""A regression that trains without complaint, while its weight penalty has no effect at all."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
x = rng.normal(size=(32, 8)).astype("float32")
y = 3 * x[:, :1] + rng.normal(0, 0.1, (32, 1)).astype("float32")

weights = tf.Variable(tf.ones((8, 1)))
optimizer = tf.keras.optimizers.SGD(0.05)

for step in range(100):
    with tf.GradientTape() as tape:
        error = tf.reduce_mean(tf.square(tf.matmul(x, weights) - y))
        penalty = np.sum(np.square(weights))
        loss = error + 0.5 * penalty
    grads = tape.gradient(loss, [weights])
    optimizer.apply_gradients(zip(grads, [weights]))

print(f"loss {loss:.3f}, largest weight {np.abs(weights.numpy()).max():.2f}")
