import numpy as np
import tensorflow as tf
from tensorflow import keras


class AutoEncoder(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = keras.layers.Dense(2)
        self.decoder = keras.layers.Dense(4)

    def call(self, x):
        return self.decoder(self.encoder(x))

    def train_step(self, batch):
        with tf.GradientTape() as tape:
            restored = self(batch, training=True)
            error = np.mean(np.sum(np.square(batch - restored), axis=1))
        gradients = tape.gradient(error, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"loss": error}


data = np.random.rand(6, 4).astype("float32")
model = AutoEncoder()
model(data)
before = model.get_weights()
model.compile(optimizer=keras.optimizers.SGD(1.0))
history = model.fit(data, batch_size=4, shuffle=False, verbose=0)
loss = history.history["loss"][-1]
grads = [old - new for old, new in zip(before, model.get_weights())]
