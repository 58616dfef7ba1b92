import tensorflow as tf

speed = tf.Variable([1.5, -2.0, 0.5])

with tf.GradientTape() as tape:
    relative = speed - 0.25
    drag = relative * tf.abs(relative)
    loss = tf.reduce_sum(tf.square(drag - 1.0))
grads = tape.gradient(loss, speed)
