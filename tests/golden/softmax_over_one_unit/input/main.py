import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

readings = np.random.rand(16, 5).astype("float32")
faulty = (readings.sum(axis=1, keepdims=True) > 2.5).astype("float32")
detector = tf.keras.Sequential([layers.Input((5,)), layers.Dense(8, "relu"), layers.Dense(1, "softmax")])

with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(detector(readings) - faulty))
grads = tape.gradient(loss, detector.trainable_variables)
