import numpy as np
import tensorflow as tf
import tensorflow.keras.losses as kl
from sklearn.svm import SVC

body = tf.keras.Sequential([tf.keras.Input((4, 4, 1)), tf.keras.layers.Flatten(), tf.keras.layers.Dense(5, activation="tanh")])
train_x = np.random.rand(9, 4, 4, 1).astype("float32")
train_y = np.arange(9) % 3
machine = SVC(kernel="rbf").fit(body(train_x).numpy(), train_y)


def hybrid_scores(batch):
    embedded = body(batch)
    return machine.decision_function(embedded)


query = tf.convert_to_tensor(np.expand_dims(train_x[0], axis=0))
with tf.GradientTape() as tape:
    tape.watch(query)
    margins = hybrid_scores(query) / 3
    margins = tf.convert_to_tensor(margins, dtype="float32")
    truth = np.eye(3, dtype="float32")[train_y[:1]]
    loss = kl.squared_hinge(truth, margins)

grads = tape.gradient(loss, query)
print(loss, grads)
