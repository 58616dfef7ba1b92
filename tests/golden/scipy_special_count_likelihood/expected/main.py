import numpy as np
import tensorflow as tf
from scipy.special import gammaln


def count_nll(counts, outputs):
    values = outputs
    shape = tf.exp(values[:, 0])
    p = tf.sigmoid(values[:, 1])
    ll = tf.math.lgamma(counts + shape) - tf.math.lgamma(shape) - gammaln(counts + 1)
    ll += shape * tf.math.log1p(-p) + counts * tf.math.log(p)
    return -tf.reduce_mean(ll)


demand = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2)])
covariates = np.random.rand(6, 3)
sold = np.array([0, 3, 1, 7, 2, 0], dtype=np.float32)

with tf.GradientTape() as tape:
    loss = count_nll(sold, demand(covariates))
grads = tape.gradient(loss, demand.trainable_variables)
print("nll =", loss.numpy().item())
