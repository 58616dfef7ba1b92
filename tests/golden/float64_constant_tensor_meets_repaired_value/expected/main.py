import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
x = np.random.rand(5, 3).astype("float32")
y = tf.constant(np.random.rand(5, 2))
channel_scale = np.array([0.5, 2.0])

with tf.GradientTape() as tape:
    raw = model(x)
    scaled = tf.tanh(raw) * channel_scale
    loss = tf.reduce_mean(tf.square(y - tf.cast(scaled, y.dtype)))
grads = tape.gradient(loss, model.trainable_variables)
print("loss", loss.numpy())
