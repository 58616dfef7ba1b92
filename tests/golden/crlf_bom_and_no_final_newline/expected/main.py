import tensorflow as tf

θ = tf.Variable([0.5, -1.0])  # ángulos 📐
with tf.GradientTape() as tape:
    tape.watch(θ); coût = tf.reduce_sum(tf.cos(θ))  # à minimiser
    loss = coût
print(f"coût: {float(coût):.3f}")
grads = tape.gradient(loss, θ)