import numpy as np

G = 9.81


def energy(angle):
    return G * (1 - np.cos(angle))
