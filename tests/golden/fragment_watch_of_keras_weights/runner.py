from pathlib import Path

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])
loss_object = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
features, labels = tf.random.normal((5, 4)), tf.constant([0, 2, 1, 1, 0])
exec(Path("main.py").read_text())
