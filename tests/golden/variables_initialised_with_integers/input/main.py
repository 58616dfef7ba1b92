import tensorflow as tf

width = tf.Variable(3)
depth = tf.Variable(5)


def material(w, d):
    return w * w + 4 * w * d


with tf.GradientTape() as tape:
    loss = material(width, depth)

grads = tape.gradient(loss, [width, depth])
print("area:", loss.numpy())
for name, g in zip(("width", "depth"), grads):
    print(name, g)
