import numpy as np
import tensorflow as tf


def gap(observed, reference):
    delta = tf.stack(observed) - reference
    return tf.unstack(delta)


def against_noise(errs, width=0.2):
    reference = np.random.normal(0, width, len(errs))
    return tf.cast(gap(errs, reference), tf.float32)


def batch_objective(net, x, y):
    logits = net(x)
    xent = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    errs = []
    for k in range(y.shape[0]):
        errs.append(xent(y_true=y[k], y_pred=logits[k]))
    combined = against_noise(errs)
    readable = [e.numpy() for e in errs]
    return tf.convert_to_tensor(combined, dtype=np.float32), readable


def differentiate(net, x, y):
    with tf.GradientTape() as tape:
        tape.watch(x)
        combined, readable = batch_objective(net, x, y)
    return tape.gradient(combined, net.trainable_variables), combined, readable


net = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])
grads, loss, singles = differentiate(net, tf.random.normal((5, 4)), tf.constant([0, 2, 1, 1, 0]))
print("per sample:", singles)
