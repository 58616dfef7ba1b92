import tensorflow as tf


def height(t):
    return 20 * t - 4.9 * t ** 2


def velocity(t):
    with tf.GradientTape() as rec:
        rec.watch(t)
        target = height(t)
    return rec.gradient(target, t)


moment = tf.convert_to_tensor(1.5)
loss = height(moment)
grads = velocity(moment)
print("height", loss.numpy(), "velocity", grads)
