import numpy as np
import tensorflow as tf

MAX_LEN = 5
tagger = tf.keras.Sequential([tf.keras.Input((MAX_LEN, 4)), tf.keras.layers.Dense(2, activation="sigmoid")])


def span_loss(gold, pred, lengths):
    token_loss = tf.keras.losses.binary_crossentropy(y_true=gold, y_pred=pred)
    kept = []
    for row, n in enumerate(lengths):
        kept.append(tf.reduce_sum(token_loss[row, :n]) / n)
    kept = tf.stack(kept)
    return tf.reduce_mean(kept)


def train_step(tokens, gold, lengths):
    with tf.GradientTape() as tape:
        value = span_loss(gold, tagger(tokens), lengths)
    return value, tape.gradient(value, tagger.trainable_variables)


tokens = np.random.randn(3, MAX_LEN, 4).astype("float32")
gold = (np.random.rand(3, MAX_LEN, 2) > 0.6).astype("float32")
loss, grads = train_step(tokens, gold, [5, 2, 3])
print("loss:", loss.numpy(), [g is None for g in grads])
