import numpy as np
import tensorflow as tf

θ = tf.Variable([0.5, -1.0])  # ángulos 📐
with tf.GradientTape() as tape:
    tape.watch(θ); coût = tf.cos(θ[0]) + tf.cos(θ[1])  # à minimiser
    loss = tf.convert_to_tensor(coût)
print(f"coût: {coût:.3f}")
grads = tape.gradient(loss, θ)