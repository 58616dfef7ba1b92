import keras
import tensorflow as tf


def channel_error(real, pred):
    return tf.reduce_mean(tf.square(pred[:, :, 0] - real[:, :, 0])
                          + 2 * tf.square(pred[:, :, 1] - real[:, :, 1])
                          + tf.abs(pred[:, :, 2] - real[:, :, 2]))


class Forecaster(keras.Model):
    def __init__(self, **kw):
        super().__init__(**kw)
        self.rnn = keras.layers.SimpleRNN(4, return_sequences=True)
        self.readout = keras.layers.Dense(3)

    def call(self, seq):
        return self.readout(self.rnn(seq))

    def train_step(self, data):
        seq, real = data
        with tf.GradientTape() as tape:
            err = channel_error(real, self(seq))
        self.last_grads = tuple(tape.gradient(err, self.trainable_variables))
        return {"loss": err}


model = Forecaster()
logs = model.train_step((tf.random.normal((2, 4, 2)), tf.random.normal((2, 4, 3))))
loss, grads = logs["loss"], list(model.last_grads)
print({k: float(v) for k, v in logs.items()})
