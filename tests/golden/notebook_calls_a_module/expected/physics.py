import tensorflow as tf

G = 9.81


def energy(angle):
    return G * (1 - tf.cos(angle))
