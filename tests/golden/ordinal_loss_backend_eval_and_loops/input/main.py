import numpy as np
import tensorflow as tf
from tensorflow.keras import backend as K

EPS = 1e-6


def grade_distance(y_true, y_pred):
    y_pred = K.clip(y_pred, EPS, 1.0 - EPS)
    y_true = K.eval(y_true)
    y_pred = K.eval(y_pred)
    rows, grades = y_true.shape
    total = 0
    for r in range(rows):
        actual = 0
        expected = 0
        for g in range(grades):
            actual += y_true[r][g] * g
            expected += y_pred[r][g] * g
        total += (actual - expected) ** 2
    return K.constant(total / rows)


grader = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(5, activation="softmax")])
essays = np.random.randn(3, 3).astype("float32")
marks = tf.one_hot([4, 0, 2], 5)

with tf.GradientTape() as tape:
    loss = grade_distance(marks, grader(essays))
grads = tape.gradient(loss, grader.trainable_weights)
print(K.eval(loss))
