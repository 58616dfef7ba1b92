import numpy as np
import tensorflow as tf


def loss(model, x, y):
    y_ = model(x)
    return tf.convert_to_tensor(np.linalg.norm(y - y_), dtype=tf.float32)
