import numpy as np
import tensorflow as tf


def fresh():
    return tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Dense(4, "tanh"), tf.keras.layers.Dense(1)])


def mse(net, x, y):
    return tf.reduce_mean(tf.square(net(x) - y))


meta, learner = fresh(), fresh()
support_x, query_x = np.random.uniform(-2, 2, (2, 5, 1)).astype("float32")

with tf.GradientTape() as meta_tape:
    with tf.GradientTape() as task_tape:
        support_loss = mse(meta, support_x, np.sin(support_x))
    task_grads = task_tape.gradient(support_loss, meta.trainable_variables)
    for mine, theirs, g in zip(learner.trainable_variables, meta.trainable_variables, task_grads):
        mine.assign(theirs - 0.05 * g)
    loss = mse(learner, query_x, np.sin(query_x))

grads = meta_tape.gradient(loss, meta.trainable_variables)
print("query loss", loss.numpy(), grads)
