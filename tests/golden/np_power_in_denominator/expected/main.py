from math import e

import tensorflow as tf


def softstep(v):
    return 1 / (1 + e ** -v)


def sensitivity(p, q):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(p)
        bias = softstep(2 * q)
        ratio = (3 * p + bias) / tf.pow((p + q), 3)
    print(p, q, ratio)
    return ratio, tape.gradient(ratio, p)


p = tf.constant (2.)
q = tf.constant (-0.5)
loss, grads = sensitivity(p, q)
print(grads)
