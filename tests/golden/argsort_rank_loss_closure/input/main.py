import numpy as np
import tensorflow as tf
from keras import Input, Model
from keras.layers import Dense


def ranking_loss(filler, ceiling):
    def inner(y_true, y_pred):
        y_true = tf.where(y_true == filler, ceiling * tf.ones_like(y_true), y_true)
        true_rank = tf.argsort(tf.argsort(y_true))
        pred_rank = tf.argsort(tf.argsort(y_pred))
        return tf.cast(tf.reduce_sum(tf.abs(true_rank - pred_rank)), tf.float32)

    return inner


cells = Input((6,))
sorter = Model(cells, Dense(4)(cells))
criterion = ranking_loss(-1.0, 99.0)

order = tf.constant([[2., 0., 1., -1.], [0., 3., 2., 1.]])
with tf.GradientTape() as tape:
    loss = criterion(order, sorter(np.random.rand(2, 6)))
grads = tape.gradient(loss, sorter.trainable_variables)
print(loss.numpy(), grads)
