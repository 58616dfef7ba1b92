import numpy as np
import tensorflow as tf


def energy(state):
    return tf.reduce_sum(tf.square(state))
