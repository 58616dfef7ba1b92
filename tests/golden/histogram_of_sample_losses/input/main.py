import numpy as np
import scipy.stats
import tensorflow as tf

xent = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def distance_to_bell(samples, n_bins=4):
    heights, edges = np.histogram(samples, n_bins, density=True)
    mids = 0.5 * (edges[:-1] + edges[1:])
    misses = []
    for k in range(len(mids)):
        misses.append(np.abs(scipy.stats.norm.pdf(mids[k]) - heights[k]))
    return sum(np.power(misses, 2)) / len(misses)


def objective(net, x, y):
    logits = net(x)
    each = []
    for k in range(y.shape[0]):
        each.append(float(xent(y_true=y[k], y_pred=logits[k])))
    return tf.convert_to_tensor(distance_to_bell(each), dtype=np.float32)


net = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])
flowers, kinds = tf.random.normal((10, 4)), tf.constant([0, 1, 2, 0, 1, 2, 0, 1, 2, 0])
with tf.GradientTape() as tape:
    loss = objective(net, flowers, kinds)
grads = tape.gradient(loss, net.trainable_variables)
print("value:", loss, "gradients:", grads)
