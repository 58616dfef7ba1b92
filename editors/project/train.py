import tensorflow as tf
from losses import reconstruction_error


def train_step(model, optimizer, images):
    with tf.GradientTape() as tape:
        loss = reconstruction_error(model, images)
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return loss
