"""A denoising autoencoder whose gradients are all None. The cause is in losses.py."""

import numpy as np
import tensorflow as tf

from losses import loss


def grad(model, x, y):
    with tf.GradientTape() as tape:
        loss_value = loss(model, x, y)
    return loss_value, tape.gradient(loss_value, model.trainable_variables)


def main():
    rng = np.random.default_rng(0)
    clean = np.sin(np.linspace(0, 6, 16) + rng.uniform(0, 6, (64, 1))).astype("float32")
    noisy = clean + rng.normal(0, 0.2, clean.shape).astype("float32")

    model = tf.keras.Sequential(
        [
            tf.keras.Input((16,)),
            tf.keras.layers.Dense(4, activation="tanh", name="encoder"),
            tf.keras.layers.Dense(16, name="decoder"),
        ]
    )
    optimizer = tf.keras.optimizers.Adam(0.05)
    for step in range(50):
        loss_value, grads = grad(model, noisy, clean)
        optimizer.apply_gradients(zip(grads, model.trainable_variables))
        if step % 10 == 0:
            print(f"step {step}: loss {loss_value:.3f}")


if __name__ == "__main__":
    main()
