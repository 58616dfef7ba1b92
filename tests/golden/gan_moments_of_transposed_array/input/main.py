import numpy as np
import tensorflow as tf
from tensorflow.keras.layers import Dense


def summarise(draws):
    centre = np.mean(draws)
    offsets = draws - centre
    spread = np.power(np.mean(np.power(offsets, 2.0)), 0.5)
    standard = offsets / spread
    lean = np.mean(np.power(standard, 3.0))
    tails = np.mean(np.power(standard, 4.0)) - 3.0
    return np.concatenate((centre.reshape(1,), spread.reshape(1,), lean.reshape(1,), tails.reshape(1,)))


forger = tf.keras.Sequential([tf.keras.Input((1,)), Dense(5, activation="tanh"), Dense(1)])
judge = tf.keras.Sequential([tf.keras.Input((4,)), Dense(6, activation="sigmoid"), Dense(1, activation="sigmoid")])
bce = tf.keras.losses.BinaryCrossentropy()

seeds = tf.random.uniform((40, 1), -2, 2)
with tf.GradientTape() as tape:
    forged = forger(seeds)
    verdict = judge(summarise(forged.numpy().T).reshape((1, 4)))
    loss = bce(np.ones((1, 1)), verdict)
grads = tape.gradient(loss, forger.trainable_variables)
print("G:", loss.numpy(), "sample mean:", forged.numpy().mean())
