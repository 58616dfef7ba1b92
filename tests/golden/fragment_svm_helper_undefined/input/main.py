with tf.GradientTape() as tape:
    tape.watch(query)
    margins = hybrid_scores(query) / 3
    margins = tf.convert_to_tensor(margins, dtype="float32")
    loss = tf.keras.losses.squared_hinge(truth, margins)
grads = tape.gradient(loss, query)
