import numpy as np


def lengths(rows):
    """The length of each row."""
    return np.sqrt(np.sum(rows * rows, axis=1))
