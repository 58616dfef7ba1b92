import numpy as np
import tensorflow as tf
from tensorflow.keras import layers

pix = layers.Input((8, 8, 3))
feat = layers.Conv2D(4, 3, activation="relu", name="last_conv")(pix)
probs = layers.Dense(3, activation="softmax")(layers.GlobalMaxPooling2D()(feat))
classifier = tf.keras.Model(pix, probs)


def explain(picture, layer_name):
    both = tf.keras.models.Model(classifier.input, [classifier.get_layer(layer_name).output, classifier.output])
    with tf.GradientTape() as tape:
        fmap, scores = both(picture)
        winner = tf.argmax(scores, axis=-1)
    return winner, tape.gradient(winner, fmap)


loss, grads = explain(np.random.rand(1, 8, 8, 3).astype("float32"), "last_conv")
if grads is None:
    print("no heat map for class", loss.numpy())
