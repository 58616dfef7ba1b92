import numpy as np
import tensorflow as tf
from tensorflow import keras

q_net = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])
states, next_states = np.random.randn(2, 6, 4).astype("float32")
actions = np.array([0, 1, 1, 0, 1, 0])
rewards = np.random.rand(6).astype("float32")
dones = np.array([0, 0, 1, 0, 0, 1], dtype="float32")
gamma = 0.95

with tf.GradientTape() as tape:
    next_best = np.max(q_net(next_states), axis=1)
    target = rewards + gamma * (1 - dones) * next_best
    chosen = tf.reduce_sum(q_net(states) * tf.one_hot(actions, 2), axis=1)
    loss = tf.convert_to_tensor(np.mean(np.square(target - chosen)))
grads = tape.gradient(loss, q_net.trainable_variables)
