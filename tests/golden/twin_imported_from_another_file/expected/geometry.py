import numpy as np
import tensorflow as tf


def lengths(rows):
    """The length of each row."""
    return np.sqrt(np.sum(rows * rows, axis=1))


def lengths_tf(rows):
    """The length of each row."""
    return tf.sqrt(tf.reduce_sum(rows * rows, axis=1))
