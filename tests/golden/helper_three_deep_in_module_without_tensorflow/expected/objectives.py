"""Overlap scores for binary masks."""

from __future__ import annotations

import tensorflow as tf

SMOOTH = 1.0


def _area(mask):
    return tf.reduce_sum(mask, axis=(1, 2, 3))


def dice(truth, guess):
    return (2 * _area(guess * truth) + SMOOTH) / (_area(truth) + _area(guess) + SMOOTH)


def segmentation_loss(truth, guess):
    return 1 - tf.reduce_mean(dice(truth, guess))
