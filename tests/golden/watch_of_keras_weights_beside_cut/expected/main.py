import numpy as np
import tensorflow as tf

def residuals(observed, noise):
  shifted = tf.stack(observed)-noise
  return tf.unstack(shifted)

def objective(net, x, y):
  scores = net(x)
  xent = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
  per_row = []
  for i in range(y.shape[0]):
    objective = xent(y_true=y[i], y_pred=scores[i])
    per_row.append(objective)
  spread = residuals(per_row, np.random.normal(0, 0.1, len(per_row)))
  print("spread:", spread)
  shown = [objective.numpy() for objective in per_row]
  return tf.cast(spread, tf.float32), shown

def backward(net, x, y):
  with tf.GradientTape() as tape:
    value, shown = objective(net, x, y)
  return tape.gradient(value, net.trainable_variables), value, shown

net = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(3)])
grads, loss, shown = backward(net, tf.random.normal((6, 4)), tf.constant([0, 1, 2, 2, 1, 0]))
