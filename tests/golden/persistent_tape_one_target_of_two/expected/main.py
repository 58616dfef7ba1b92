import tensorflow as tf
from tensorflow import keras

trunk = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
x = tf.random.normal((6, 3))
price = tf.random.normal((6,))
sold = tf.constant([1.0, 0.0, 0.0, 1.0, 1.0, 0.0])

with tf.GradientTape(persistent=True) as tape:
    out = trunk(x)
    regression = tf.reduce_mean(tf.square(out[:, 0] - price))
    classification = tf.reduce_mean(tf.nn.softplus(out[:, 1]) - sold.numpy() * out[:, 1])

loss = {"regression": regression, "classification": classification}
grads = [tape.gradient(regression, trunk.trainable_variables), tape.gradient(classification, trunk.trainable_variables)]
del tape
