import numpy as np
import tensorflow as tf
from tensorflow import keras


def my_cross_entropy(onehot, probs):
    probs = tf.clip_by_value(probs, 1e-7, 1 - 1e-7)
    per_row = -tf.reduce_sum(tf.cast(onehot, tf.float32) * tf.math.log(probs), axis=-1)
    return tf.reduce_mean(per_row)


clf = keras.Sequential([keras.Input((4, 4, 1)), keras.layers.Flatten(), keras.layers.Dense(3, activation="softmax")])
pictures = np.random.rand(2, 4, 4, 1)
wanted = keras.utils.to_categorical([2, 0], 3)

pictures_var = tf.Variable(pictures, dtype=tf.float32)
with tf.GradientTape() as tape:
    out = clf(pictures_var)
    loss = my_cross_entropy(wanted, out)

grads = tape.gradient(loss, pictures_var)
print("predicted:", np.argmax(out, axis=1), "loss: %.4f" % loss)
if grads is not None:
    attacked = pictures + 0.01 * np.sign(grads)
