import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
x = np.random.randn(6, 3).astype("float32")
y = np.random.randn(6, 2).astype("float32")


def train_step(inputs, targets):
    with tf.GradientTape() as tape:
        per_output = tf.reduce_mean(tf.abs(model(inputs) - targets), axis=0)
        mae = tf.reduce_mean(per_output)
        objective = mae
    logs = {"mae": float(mae), "per_output": per_output.numpy().round(2).tolist(), "worst": per_output.numpy().argmax()}
    return objective, tape.gradient(objective, model.trainable_variables), logs


loss, grads, logs = train_step(x, y)
assert isinstance(logs["mae"], float)
print("mae %.4f, worst output %d" % (logs["mae"], logs["worst"]))
