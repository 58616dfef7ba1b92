import numpy as np
import tensorflow as tf


class ChannelViewer():

    def __init__(self, net):
        self.net = net

    def channelCount(self, depth):
        return self.net.layers[depth].get_weights()[1].shape[0]

    def ascentDirection(self, depth, channel):
        noise = np.random.uniform(size=(1, 8, 8, 3)) * 2 - 1
        noise = tf.convert_to_tensor(noise)
        stump = tf.keras.Model(inputs=self.net.inputs[0],
                               outputs=self.net.layers[depth].output)
        with tf.GradientTape() as tape:
            tape.watch(noise)
            response = stump(noise, training=False)[0][:, :, channel]
            strength = tf.reduce_mean(response)
        print(strength)
        return strength, tape.gradient(strength, noise)


convnet = tf.keras.Sequential([
    tf.keras.Input((8, 8, 3)),
    tf.keras.layers.Conv2D(3, 3, activation="elu"),
    tf.keras.layers.Conv2D(4, 3, activation="elu"),
])
viewer = ChannelViewer(convnet)
loss, grads = viewer.ascentDirection(1, viewer.channelCount(1) - 1)
