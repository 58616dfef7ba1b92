import numpy as np
import tensorflow as tf
from tensorflow import keras


def record(model, x, y):
    tape = tf.GradientTape()
    with tape:
        error = np.log1p(model(x)) - np.log1p(y)
        value = tf.reduce_mean(tf.square(error))
    return tape, value


model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, activation="softplus")])
x = np.random.rand(5, 3).astype("float32")
sales = np.random.randint(0, 9, size=(5, 1))
recording, loss = record(model, x, sales)
grads = recording.gradient(loss, model.trainable_variables)
