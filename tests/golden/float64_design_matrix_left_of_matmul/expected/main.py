import numpy as np
import tensorflow as tf

grid = np.linspace(-1, 1, 9)
design = np.vander(grid, 3)
observed = np.cos(2 * grid).reshape(-1, 1)
coefficients = tf.Variable([[0.1], [0.2], [0.3]])
optimizer = tf.keras.optimizers.SGD(0.1)

for step in range(3):
    with tf.GradientTape() as tape:
        fitted = tf.matmul(tf.cast(design, coefficients.dtype), coefficients)
        error = observed - fitted
        loss = tf.reduce_mean(tf.square(error))
    grads = tape.gradient(loss, [coefficients])
    print(step, loss.numpy())
