import tensorflow as tf

m = tf.constant([[2, 1], [0, 4], [3, 5]], dtype=tf.float32)
scale = tf.constant([[1, 3], [2, 2], [4, 1]], dtype=tf.float32)

with tf.GradientTape() as whole, tf.GradientTape() as part:
    whole.watch(m)
    part.watch(m)

    loss = m * m * scale
    part_target = loss[:, 1]

g_all = whole.gradient(loss, m)
g_col = part.gradient(part_target, m)
grads = [g_all, g_col]
print(g_all)
print(g_col)
