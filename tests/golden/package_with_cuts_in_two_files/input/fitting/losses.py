"""Robust losses."""

import numpy as np


def log_cosh(residual):
    return np.log(np.cosh(residual)).mean()
