import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, activation="tanh"), keras.layers.Dense(1)])
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 1))
optimizer = keras.optimizers.SGD(0.1)


def l2_penalty(net):
    return sum(tf.reduce_sum(w ** 2) for w in net.trainable_weights)


with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(x) - y))
    loss += 0.1 * l2_penalty(model)
grads = tape.gradient(loss, model.trainable_variables)
optimizer.apply_gradients(zip(grads, model.trainable_variables))
