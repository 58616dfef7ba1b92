from numpy import dot, random
from numpy.linalg import norm
from tensorflow import GradientTape, Variable, convert_to_tensor, float32

query = Variable(random.randn(5), dtype=float32)
document = random.randn(5).astype("float32")


def cosine_distance(a, b):
    return 1 - dot(a, b) / (norm(a) * norm(b))


with GradientTape() as tape:
    loss = convert_to_tensor(cosine_distance(query, document))
grads = tape.gradient(loss, query)
print("document length", norm(document).round(3))
