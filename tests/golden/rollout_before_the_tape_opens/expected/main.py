import numpy as np
import tensorflow as tf
from tensorflow import keras

inp = keras.Input((3,))
mid = keras.layers.Dense(6, activation="relu")(inp)
net = keras.Model(inp, [keras.layers.Dense(2, activation="softmax")(mid), keras.layers.Dense(1)(mid)])

logp_log, value_log, reward_log = [], [], []
state = np.array([0.3, 0.1, -0.4], "float32")

with tf.GradientTape() as tape:
    for t in range(4):
        pi, v = net(tf.expand_dims(tf.convert_to_tensor(state), 0))
        act = t % 2
        logp_log.append(tf.math.log(pi[0, act]))
        value_log.append(v[0, 0])
        state = state[::-1] + np.float32(0.2 * act)
        reward_log.append(1.0)
    pieces = []
    for logp, v, ret in zip(logp_log, value_log, np.cumsum(reward_log)[::-1].tolist()):
        advantage = ret - v
        pieces.append(-logp * advantage + advantage ** 2)
    loss = sum(pieces)
grads = tape.gradient(loss, net.trainable_variables)
print(loss.numpy(), grads)
