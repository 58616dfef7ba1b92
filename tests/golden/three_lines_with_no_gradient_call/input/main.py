with tf.GradientTape() as tape:
    p = model(x)
    loss = np.power(np.abs(y - p), 2)
