import numpy as onp
import tensorflow.compat.v2 as tf


class Ranker(tf.Module):

  def __init__(self):
    super().__init__()
    self.w = tf.Variable(onp.linspace(-1, 1, 4), dtype=tf.float32)

  def __call__(self, items):
    return tf.linalg.matvec(items, self.w)


def pairwise_loss(better, worse):
  return tf.reduce_mean(
      # Bradley-Terry likelihood of each observed preference.
      tf.math.log1p(
          tf.exp(worse - better),
      ),
      axis=0,  # over pairs
  )


ranker = Ranker()
clicked, skipped = onp.random.randn(2, 5, 4).astype(onp.float32)
with tf.GradientTape() as tape:
  loss = pairwise_loss(ranker(clicked), ranker(skipped))
grads = tape.gradient(loss, ranker.trainable_variables)
