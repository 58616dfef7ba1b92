from pathlib import Path

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])
x, y = tf.random.normal((5, 4)), tf.random.normal((5, 3))
exec(Path("main.py").read_text())
grads = tape.gradient(loss, model.trainable_variables) if tf.is_tensor(loss) else None
