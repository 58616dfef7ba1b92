import numpy as np
import tensorflow as tf


def reconstruction_error(model, images):
    restored = model(images)
    return tf.convert_to_tensor(np.linalg.norm(images - restored), dtype=tf.float32)
