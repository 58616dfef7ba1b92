import tensorflow as tf


class Posterior(tf.keras.Model):
    def __init__(self, observed):
        super().__init__()
        self.observed = observed
        self.level = self.add_weight(name="level", shape=(), initializer="zeros")

    def call(self, proposal):
        self.level.assign(proposal)
        fit = tf.reduce_sum(tf.square(self.observed - self.level))
        return -0.5 * fit - 0.05 * tf.square(self.level)


log_density = Posterior(tf.constant([0.8, 1.4, 1.1]))
current = tf.constant(0.25)

with tf.GradientTape() as tape:
    tape.watch(current)
    loss = log_density(current)
grads = tape.gradient(loss, current)
print("log density", loss.numpy(), "momentum kick", grads)
