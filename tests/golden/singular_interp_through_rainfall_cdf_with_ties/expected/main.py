import numpy as np
import tensorflow as tf
from tensorflow import keras


def tf_interp(x, xp, fp, left=None, right=None):
    """The line through the points (xp, fp) at x, which is flat beyond their ends."""
    after = tf.searchsorted(xp, tf.reshape(x, [-1]), side="right")
    after = tf.minimum(tf.reshape(after, tf.shape(x)), tf.size(xp) - 1)
    before = tf.maximum(after - 1, 0)
    x0, x1 = tf.gather(xp, before), tf.gather(xp, after)
    f0, f1 = tf.gather(fp, before), tf.gather(fp, after)
    run = tf.where(tf.math.is_inf(x - x0), tf.zeros_like(x), x - x0)
    inside = f0 + run * tf.math.divide_no_nan(f1 - f0, x1 - x0)
    inside = tf.where(x >= xp[0], inside, fp[0] if left is None else left)
    inside = tf.where(x < xp[-1], inside, fp[-1])
    inside = inside if right is None else tf.where(x <= xp[-1], inside, right)
    return tf.where(tf.math.is_nan(x), x, inside)


keras.utils.set_random_seed(25)
climatology_mm = np.sort(np.round(np.random.gamma(2.0, 1.0, 60), 1)).astype("float32")
quantiles = np.linspace(0, 1, 60, dtype="float32")
predictors = np.random.randn(16, 4).astype("float32")
gauge_quantile = np.random.rand(16).astype("float32")
downscaler = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, activation="softplus")])


def to_quantile(rain_mm):
    return tf_interp(
        rain_mm,
        tf.cast(climatology_mm, rain_mm.dtype),
        tf.cast(quantiles, rain_mm.dtype),
    )


with tf.GradientTape() as tape:
    forecast = downscaler(predictors)[:, 0]
    loss = tf.reduce_mean(tf.square(to_quantile(forecast) - gauge_quantile))
grads = tape.gradient(loss, downscaler.trainable_variables)
