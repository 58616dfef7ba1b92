import tensorflow as tf
from numpy import random
from numpy.linalg import norm
from tensorflow import GradientTape, Variable, float32

query = Variable(random.randn(5), dtype=float32)
document = random.randn(5).astype("float32")


def cosine_distance(a, b):
    return 1 - tf.tensordot(a, b, 1) / (tf.norm(a) * norm(b))


with GradientTape() as tape:
    loss = cosine_distance(query, document)
grads = tape.gradient(loss, query)
print("document length", norm(document).round(3))
