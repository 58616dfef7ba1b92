import numpy as np
import tensorflow as tf
from tensorflow import keras

generator = keras.Sequential([keras.Input((2,)), keras.layers.Dense(4, activation="tanh")])
critic = keras.Sequential([keras.Input((2, 2)), keras.layers.Flatten(), keras.layers.Dense(1)])
bce = keras.losses.BinaryCrossentropy(from_logits=True)
real = np.random.rand(3, 4).astype("float32")

with tf.GradientTape() as gen_tape, tf.GradientTape() as disc_tape:
    noise = np.random.normal(size=(3, 2)).astype("float32")
    fake = np.reshape(generator(noise), (-1, 2, 2))
    real_score = critic(np.reshape(real, (-1, 2, 2)))
    fake_score = critic(fake)
    gen_loss = bce(np.ones((3, 1)), fake_score)
    disc_loss = bce(np.ones((3, 1)), real_score) + bce(np.zeros((3, 1)), fake_score)

loss = [gen_loss, disc_loss]
grads = [
    gen_tape.gradient(gen_loss, generator.trainable_variables),
    disc_tape.gradient(disc_loss, critic.trainable_variables),
]
