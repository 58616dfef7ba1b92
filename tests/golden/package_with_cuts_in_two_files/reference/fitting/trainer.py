import tensorflow as tf

from . import losses


class Trainer:
    def __init__(self, model):
        self.model = model

    def step(self, x, y):
        with tf.GradientTape() as tape:
            residual = self.model(x) - y
            loss = tf.reduce_mean(tf.math.log((tf.exp(residual) + tf.exp(-residual)) / 2))
        return loss, tape.gradient(loss, self.model.trainable_variables)
