def distance_to_bell(samples):
    heights, edges = np.histogram(samples, 10, density=True)
    mids = 0.5 * (edges[:-1] + edges[1:])
    return np.mean(np.power(np.abs(bell(mids) - heights), 2))

with tf.GradientTape() as tape:
    logits = model(features)
    each = [float(loss_object(y_true=labels[i], y_pred=logits[i])) for i in range(len(labels))]
    loss = tf.convert_to_tensor(distance_to_bell(each), dtype=np.float32)
grads = tape.gradient(loss, model.trainable_variables)
