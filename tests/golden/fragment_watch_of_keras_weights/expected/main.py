def noisy(losses):
    noise = np.random.normal(0, 0.1, len(losses))
    shifted = tf.stack(losses) - noise
    return tf.unstack(shifted)

def objective(model, x, y):
    logits = model(x)
    losses = []
    for i in range(y.shape[0]):
        losses.append(loss_object(y_true=y[i], y_pred=logits[i]))
    return tf.cast(noisy(losses), tf.float32)

with tf.GradientTape() as tape:
    loss = objective(model, features, labels)
grads = tape.gradient(loss, model.trainable_variables)
