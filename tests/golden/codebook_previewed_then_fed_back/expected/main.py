import itertools

import numpy as np
import tensorflow as tf

mapper = tf.keras.layers.Dense(3, activation=tf.nn.sigmoid)
words = np.array([list(bits) for bits in itertools.product([0, 1], repeat=2)], dtype="float32")


def closest_pair(book):
    gaps = []
    for a in range(4):
        for b in range(a + 1, 4):
            gaps.append(tf.linalg.norm(book[a] - book[b]))
    return tf.reduce_min(gaps)


with tf.GradientTape() as tape:
    preview = mapper(words)
    book = preview
    loss = -closest_pair(book)

grads = tape.gradient(loss, mapper.trainable_variables)
print(preview.numpy().round(2).tolist())
print("smallest distance", -loss.numpy())
