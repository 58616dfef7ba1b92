import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, activation="softmax")])
x = np.random.randn(5, 4).astype("float32")
labels = np.array([0, 2, 1, 1, 0])
labelled = np.array([True, True, False, True, True])

with tf.GradientTape() as tape:
    probs = model(x)
    picked = tf.gather_nd(probs, np.column_stack([np.arange(len(labels)), labels]))
    loss = -tf.reduce_mean(tf.math.log(tf.boolean_mask(picked, labelled)))
grads = tape.gradient(loss, model.trainable_variables)
