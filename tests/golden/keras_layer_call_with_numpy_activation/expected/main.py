import tensorflow as tf
from tensorflow import keras


class SineLayer(keras.layers.Layer):
    def __init__(self, units, omega=3.0):
        super().__init__()
        self.units, self.omega = units, omega

    def build(self, input_shape):
        self.kernel = self.add_weight(shape=(input_shape[-1], self.units))

    def call(self, inputs):
        return tf.sin(self.omega * tf.matmul(inputs, self.kernel))


class Siren(keras.Model):
    def __init__(self):
        super().__init__()
        self.hidden = SineLayer(4)
        self.head = keras.layers.Dense(1)

    def build(self, input_shape):
        self.hidden.build(input_shape)
        self.head.build((None, 4))

    def call(self, inputs):
        return self.head(self.hidden(inputs))


model = Siren()
coordinates, pixels = tf.random.uniform((6, 2)), tf.random.uniform((6, 1))
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(model(coordinates) - pixels))
grads = tape.gradient(loss, model.trainable_variables)
