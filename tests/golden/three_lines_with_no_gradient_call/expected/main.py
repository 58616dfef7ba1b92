with tf.GradientTape() as tape:
    p = model(x)
    loss = tf.pow(tf.abs(y - p), 2)
