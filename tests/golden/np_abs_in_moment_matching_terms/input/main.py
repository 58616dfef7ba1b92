import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

STEPS, DIM = 5, 2
synth = tf.keras.Sequential([layers.Input((STEPS, DIM)), layers.SimpleRNN(4, return_sequences=True), layers.Dense(DIM)])
critic = tf.keras.Sequential([layers.Input((STEPS, DIM)), layers.Flatten(), layers.Dense(1)])


def generator_losses(score, made, real):
    fooled = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(tf.ones_like(score), score))
    made_mu, made_var = tf.nn.moments(made, [0])
    real_mu, real_var = tf.nn.moments(real, [0])
    gap_sd = tf.reduce_mean(np.abs(tf.sqrt(made_var + 1e-5) - tf.sqrt(real_var + 1e-5)))
    gap_mu = tf.reduce_mean(np.abs(made_mu - real_mu))
    gaps = gap_sd + gap_mu
    return fooled + 10 * gaps, fooled, gaps


series = tf.constant(np.random.rand(6, STEPS, DIM), tf.float32)
z = tf.random.uniform(series.shape)
with tf.GradientTape() as tape:
    made = synth(z)
    loss, adv, stat = generator_losses(critic(made), made, series)
grads = tape.gradient(loss, synth.trainable_variables)
print("adv: " + str(np.round(adv, 4)) + ", stat: " + str(np.round(stat, 4)))
