import numpy as np
import tensorflow as tf
from tensorflow import keras

keras.utils.set_random_seed(51)
embed = keras.Sequential([keras.Input((10,)), keras.layers.Dense(8, activation="tanh"), keras.layers.Dense(4)])
utterances = np.random.randn(12, 10).astype("float32")
same_speaker = utterances + 0.5 * np.random.randn(12, 10).astype("float32")
other_speakers = np.random.randn(30, 10).astype("float32")
impostors = np.random.choice(30, size=12, replace=False)

with tf.GradientTape() as tape:
    anchor = embed(utterances)
    positive = embed(same_speaker)
    negative = tf.gather(embed(other_speakers), impostors, axis=0)
    near = tf.reduce_sum(tf.square(anchor - positive), axis=1)
    far = tf.reduce_sum(tf.square(anchor - negative), axis=1)
    loss = tf.reduce_mean(tf.nn.relu(near - far + 2.0))
grads = tape.gradient(loss, embed.trainable_variables)
