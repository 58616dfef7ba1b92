import json

import numpy as np
import tensorflow as tf
from tensorflow import keras

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
x = np.random.randn(6, 3).astype("float32")
y = np.random.randn(6, 1).astype("float32")
history = []

for epoch in range(2):
    with tf.GradientTape() as tape:
        rmse = float(np.sqrt(np.mean((model(x) - y) ** 2)))
        loss = tf.convert_to_tensor(rmse)
    grads = tape.gradient(loss, model.trainable_variables)
    history.append({"epoch": epoch, "rmse": round(rmse, 3)})
    print(f"epoch {epoch}: rmse {rmse:.3f}")

print(json.dumps(history))
