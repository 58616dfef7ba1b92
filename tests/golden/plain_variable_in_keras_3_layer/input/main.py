import keras
import numpy as np
import tensorflow as tf


class Tempered(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.scores = keras.layers.Dense(3)
        self.log_temperature = tf.Variable(0.0)

    def call(self, features):
        return self.scores(features) / keras.ops.exp(self.log_temperature)


features, labels = np.random.rand(6, 4).astype("float32"), np.arange(6) % 3
head = Tempered()
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, head(features)))
grads = tape.gradient(loss, head.trainable_variables)
