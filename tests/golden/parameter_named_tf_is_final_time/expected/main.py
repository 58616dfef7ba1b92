import tensorflow as tf
import tensorflow


def integrate(damping, t0, tf, steps=5):
    dt = (tf - t0) / steps
    angle, speed = 1.0, 0.0
    for _ in range(steps):
        speed = speed - dt * (damping * speed + 4.0 * angle)
        angle = angle + dt * speed
    return tensorflow.exp(-damping * tf) + tensorflow.square(angle - 0.2)


damping = tf.Variable(0.5)
with tf.GradientTape() as tape:
    loss = integrate(damping, t0=0.0, tf=1.0)
grads = tape.gradient(loss, damping)
