import numpy as np
import tensorflow as tf
from tensorflow import keras

net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4, activation="sigmoid")])
scans = np.random.randn(5, 4).astype("float32")
masks = (scans > 0).astype("float32")


def iou_loss(truth, probs):
    hard = np.where(probs.numpy() > 0.5, 1.0, 0.0)
    overlap = np.sum(hard * truth)
    return 1 - overlap / (np.sum(hard) + np.sum(truth) - overlap)


with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(iou_loss(masks, net(scans)), tf.float32)
grads = tape.gradient(loss, net.trainable_variables)
