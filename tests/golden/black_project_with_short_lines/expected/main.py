import tensorflow as tf

weights = tf.Variable([[0.5, -1.0], [2.0, 0.3]])
with tf.GradientTape() as tape:
    spread = tf.math.reduce_std(
        tf.math.log1p(weights**2), axis=0
    )
    loss = tf.reduce_sum(spread)
grads = tape.gradient(loss, weights)
