import numpy as np
import tensorflow as tf

θ = tf.Variable([0.5, -1.0])  # ángulos 📐
with tf.GradientTape() as tape:
    tape.watch(θ); coût = np.sum(np.cos(θ))  # à minimiser
    loss = tf.convert_to_tensor(coût)
print(f"coût: {coût.item():.3f}")
grads = tape.gradient(loss, θ)