"""A rating model whose loss goes through `argmax`. No rewrite can give that a gradient."""

import numpy as np
import tensorflow as tf

rng = np.random.default_rng(0)
reviews = rng.normal(size=(32, 10)).astype("float32")
stars = rng.integers(0, 5, 32).astype("float32")

model = tf.keras.Sequential([tf.keras.Input((10,)), tf.keras.layers.Dense(5, name="scores")])
optimizer = tf.keras.optimizers.Adam()

for step in range(20):
    with tf.GradientTape() as tape:
        predicted = tf.cast(tf.argmax(model(reviews), axis=1), tf.float32)
        loss = tf.reduce_mean(tf.square(predicted - stars))
    grads = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(grads, model.trainable_variables))

print(f"loss {loss:.3f}")
