import numpy as np
import tensorflow as tf
from tensorflow import keras


def reconstruction_error(net, images, truth):
    restored = net(images)
    return tf.convert_to_tensor(np.linalg.norm(truth - restored), dtype=tf.float32)


def step(net, images, truth):
    with tf.GradientTape() as tape:
        error = reconstruction_error(net, images, truth)
    return error, tape.gradient(error, net.trainable_variables)


net = keras.Sequential([keras.Input((6, 6, 1)), keras.layers.Conv2D(1, 3, padding="same")])
pairs = np.random.rand(4, 2, 6, 6, 1)
loss, grads = step(
    net,
    tf.convert_to_tensor(pairs[np.newaxis, 0, 0], dtype=tf.float32),
    tf.convert_to_tensor(pairs[np.newaxis, 0, 1], dtype=tf.float32),
)
print("first loss: {}".format(loss.numpy()))
