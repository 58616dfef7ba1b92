from pathlib import Path

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((6, 6, 1)), tf.keras.layers.Conv2D(1, 3, padding="same")])
images, clean_images = tf.random.normal((2, 6, 6, 1)), tf.random.normal((2, 6, 6, 1))
exec(Path("main.py").read_text())
loss = loss_value
