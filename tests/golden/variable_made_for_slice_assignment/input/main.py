import tensorflow as tf

detector = tf.keras.Sequential([tf.keras.Input((3, 4)), tf.keras.layers.Dense(3)])


def decode(raw):
    boxes = tf.Variable(raw)
    boxes[:, :, 0].assign(tf.math.sigmoid(raw[:, :, 0]))
    return tf.convert_to_tensor(boxes)


anchors = tf.random.normal((2, 3, 4))
wanted = tf.random.uniform((2, 3, 3))

with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(decode(detector(anchors)) - wanted))
grads = tape.gradient(loss, detector.trainable_variables)
print("box loss {:.4f}".format(loss))
