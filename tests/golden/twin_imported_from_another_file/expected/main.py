import json

import numpy as np
import tensorflow as tf

from geometry import lengths, lengths_tf

anchors = np.random.rand(4, 2)
print(json.dumps(lengths(anchors).round(2).tolist()))

points = tf.Variable(np.random.rand(4, 2))
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(lengths_tf(points - anchors))
grads = tape.gradient(loss, points)
