import tensorflow as tf

from fitting import Trainer

trainer = Trainer(tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(2)]))
loss, grads = trainer.step(tf.random.normal((5, 4)), tf.random.normal((5, 2)))
