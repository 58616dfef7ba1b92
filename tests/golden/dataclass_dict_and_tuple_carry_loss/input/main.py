from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from tensorflow import keras


@dataclass
class StepOutput:
    terms: dict
    accuracy: float


def forward(model, x, labels):
    probs = model(x)
    accuracy = np.mean(np.argmax(probs, axis=1) == labels)
    nll = -np.mean(np.sum(np.eye(3)[labels] * np.log(probs), axis=1))
    return StepOutput(terms={"nll": nll}, accuracy=accuracy), probs


model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, activation="softmax")])
x = np.random.randn(5, 4).astype("float32")
labels = np.array([0, 1, 2, 2, 1])
with tf.GradientTape() as tape:
    output, _ = forward(model, x, labels)
    loss = tf.cast(output.terms["nll"], tf.float32)
grads = tape.gradient(loss, model.trainable_variables)
print("accuracy", output.accuracy.round(2))
