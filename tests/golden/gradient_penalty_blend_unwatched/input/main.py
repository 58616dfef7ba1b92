import tensorflow as tf
from tensorflow.keras import Sequential, layers


class Trainer:
    def __init__(self):
        self.gen = Sequential([layers.Input((2,)), layers.Dense(4)])
        self.critic = Sequential([layers.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1, use_bias=False)])

    def penalty(self, real, fake):
        mix = tf.random.uniform([real.shape[0], 1])
        blend = mix * real + (1 - mix) * fake
        with tf.GradientTape() as gp_tape:
            score = self.critic(blend, training=True)
        steepness = gp_tape.gradient(score, [blend])[0]
        return tf.reduce_mean((tf.norm(steepness, axis=1) - 1.0) ** 2)

    def critic_step(self, real):
        fake = self.gen(tf.random.normal((real.shape[0], 2)))
        with tf.GradientTape() as tape:
            cost = tf.reduce_mean(self.critic(fake)) - tf.reduce_mean(self.critic(real))
            cost += 10 * self.penalty(real, fake)
        return cost, tape.gradient(cost, self.critic.trainable_variables)


loss, grads = Trainer().critic_step(tf.random.normal((6, 4), mean=1.0))
print("critic loss: %f" % loss)
