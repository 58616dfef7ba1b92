with tf.GradientTape() as tape:
    p = model(x)
    loss = (y - p) * (y - p)
