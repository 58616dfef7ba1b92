import tensorflow as tf

from . import losses


class Trainer:
    def __init__(self, model):
        self.model = model

    def step(self, x, y):
        with tf.GradientTape() as tape:
            residual = self.model(x) - y
            loss = losses.log_cosh(residual)
        return loss, tape.gradient(loss, self.model.trainable_variables)
