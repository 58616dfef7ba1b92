def loss(model, x, y):
    y_ = model(x)
    return tf.norm(y - y_)

def grad(model, inputs, targets):
    with tf.GradientTape() as tape:
        loss_value = loss(model, inputs, targets)
    return loss_value, tape.gradient(loss_value, model.trainable_variables)

loss_value, grads = grad(model, images, clean_images)
