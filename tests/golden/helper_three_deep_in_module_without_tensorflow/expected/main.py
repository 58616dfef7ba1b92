import numpy as np
import tensorflow as tf
from tensorflow import keras

from objectives import segmentation_loss

net = keras.Sequential([keras.Input((4, 4, 1)), keras.layers.Conv2D(1, 1, activation="sigmoid")])
scans = np.random.rand(2, 4, 4, 1).astype("float32")
masks = (scans > 0.5).astype("float32")

with tf.GradientTape() as tape:
    loss = segmentation_loss(masks, net(scans))
grads = tape.gradient(loss, net.trainable_variables)
