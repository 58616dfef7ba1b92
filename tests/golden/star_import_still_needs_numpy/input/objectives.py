import numpy as np


def energy(state):
    return np.sum(np.square(state))
