import numpy as np
import scipy.special as sps
import tensorflow as tf
from scipy.special import gammaln


def count_nll(counts, outputs):
    values = outputs.numpy()
    shape = np.exp(values[:, 0])
    p = sps.expit(values[:, 1])
    ll = gammaln(counts + shape) - gammaln(shape) - gammaln(counts + 1)
    ll += shape * np.log1p(-p) + counts * np.log(p)
    return tf.convert_to_tensor(-np.average(ll), dtype=tf.float32)


demand = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2)])
covariates = np.random.rand(6, 3)
sold = np.array([0, 3, 1, 7, 2, 0], dtype=np.float32)

with tf.GradientTape() as tape:
    loss = count_nll(sold, demand(covariates))
grads = tape.gradient(loss, demand.trainable_variables)
print("nll =", loss.numpy().item())
