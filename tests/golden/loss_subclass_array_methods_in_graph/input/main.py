import numpy as np
import tensorflow as tf
from tensorflow import keras as tfk


class Overlap(tfk.losses.Loss):
    def __init__(self, smooth=1.0):
        super().__init__(name="overlap")
        self.smooth = smooth

    def call(self, y_true, y_pred):
        mask = y_true.numpy().flatten()
        soft = y_pred.numpy().flatten()
        shared = (mask * soft).sum()
        return 1 - (2 * shared + self.smooth) / (mask.sum() + soft.sum() + self.smooth)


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
