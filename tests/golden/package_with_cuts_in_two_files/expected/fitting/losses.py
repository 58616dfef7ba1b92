"""Robust losses."""

import tensorflow as tf


def log_cosh(residual):
    return tf.reduce_mean(tf.math.log(tf.cosh(residual)))
