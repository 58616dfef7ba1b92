import numpy as np
import tensorflow as tf
from tensorflow import keras

cell = keras.layers.GRUCell(3)
readout = keras.layers.Dense(1)
sequence = tf.random.normal((4, 2, 2))
targets = tf.random.normal((4, 2, 1))

with tf.GradientTape() as tape:
    state = [tf.zeros((2, 3))]
    total = 0
    for t in range(sequence.shape[0]):
        output, state = cell(sequence[t], state)
        step_loss = tf.reduce_mean(tf.square(readout(output) - targets[t]))
        total += np.power(0.9, t) * step_loss
    loss = total / len(sequence)
grads = tape.gradient(loss, cell.trainable_variables + readout.trainable_variables)
