import numpy as np
import tensorflow as tf
from tensorflow import keras as tfk


class Overlap(tfk.losses.Loss):
    def __init__(self, smooth=1.0):
        super().__init__(name="overlap")
        self.smooth = smooth

    def call(self, y_true, y_pred):
        mask = tf.reshape(y_true, [-1])
        soft = tf.reshape(y_pred, [-1])
        shared = tf.reduce_sum(mask * soft)
        return 1 - (2 * shared + self.smooth) / (
            tf.reduce_sum(mask) + tf.reduce_sum(soft) + self.smooth
        )


segmenter = tfk.Sequential([tfk.Input((5, 5, 1)), tfk.layers.Conv2D(1, 3, padding="same", activation="sigmoid")])
loss_fn = Overlap()


@tf.function
def train_step(scans, masks):
    with tf.GradientTape() as tape:
        value = loss_fn(masks, segmenter(scans, training=True))
    return value, tape.gradient(value, segmenter.trainable_variables)


scans = np.random.rand(2, 5, 5, 1).astype("float32")
loss, grads = train_step(scans, (scans > 0.5).astype("float32"))
print(loss.numpy())
