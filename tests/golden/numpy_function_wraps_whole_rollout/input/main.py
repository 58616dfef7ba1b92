import numpy as np
import tensorflow as tf


class OnPolicyAgent:
    def __init__(self):
        self.policy = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2)])
        self.state = np.array([[0.5, -0.2, 0.1]], "float32")

    def play(self):
        all_logits, picks, payoffs = [], [], []
        for _ in range(4):
            logits = self.policy(self.state)
            pick = int(np.random.rand() < 0.5)
            self.state = np.roll(self.state, 1) + np.float32(pick - 0.5)
            all_logits.append(logits[0])
            picks.append(pick)
            payoffs.append(self.state.sum())
        return [np.asarray(item, np.float32) for item in (all_logits, picks, payoffs)]

    def update(self):
        with tf.GradientTape() as tape:
            logits, picks, payoffs = tf.numpy_function(
                self.play, [], [tf.float32 for _ in range(3)]
            )
            chosen = tf.gather(tf.nn.log_softmax(logits), tf.cast(picks, tf.int32), batch_dims=1)
            value = -tf.reduce_mean(chosen * payoffs)
        return value, tape.gradient(value, self.policy.trainable_variables)


loss, grads = OnPolicyAgent().update()
print(loss, grads)
