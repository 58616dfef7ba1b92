import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(5)])
x = np.random.randn(6, 4).astype("float32")
stars = np.array([0, 4, 2, 3, 1, 4])


def rating_error(logits):
    scores = np.exp(logits)
    predicted = np.argmax(scores / np.sum(scores, axis=1, keepdims=True), axis=1)
    return np.mean(np.square(predicted - stars))


with tf.GradientTape() as tape:
    loss = tf.convert_to_tensor(rating_error(model(x)), tf.float32)
grads = tape.gradient(loss, model.trainable_variables)
