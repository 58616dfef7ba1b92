"""Programs that the server's tests open."""

TRAIN = """\
import tensorflow as tf
from losses import distance


def step(model, x, y):
    with tf.GradientTape() as tape:
        loss = distance(y, model(x))
    return tape.gradient(loss, model.trainable_variables)
"""

CUT = "np.linalg.norm(y - p)"
LOSSES = f"""\
import numpy as np
import tensorflow as tf

ORIGIN = np.zeros(3)


def distance(y, p):
    return {CUT}
"""
REPAIRED = LOSSES.replace(CUT, "tf.norm(y - p)")

PARTIAL = """\
import numpy as np
import tensorflow as tf


def step(model, x, y):
    with tf.GradientTape() as tape:
        z = model(x)
        unit = z / np.linalg.norm(z)
        loss = tf.reduce_sum(unit * y)
    return tape.gradient(loss, model.trainable_variables)
"""
