import tensorflow as tf


class ThreeHeads(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.heads = [tf.keras.layers.Dense(4) for _ in range(3)]

    def call(self, x, training=None):
        return tf.stack([head(x) for head in self.heads])


def losses_per_head(onehot, stacked):
    collected = list()
    for k in range(stacked.shape[0]):
        ce = tf.nn.softmax_cross_entropy_with_logits(labels=onehot, logits=stacked[k])
        collected.append(tf.reduce_mean(ce))
    return tf.Variable(collected)


net = ThreeHeads()
batches = [(tf.random.uniform((5, 6)), tf.one_hot([0, 3, 1, 1, 2], 4))]
head_weights = tf.constant([0.5, 0.3, 0.2])

for x, onehot in batches:
    with tf.GradientTape() as tape:
        each = losses_per_head(onehot, net(x, training=True))
        loss = tf.reduce_sum(each * head_weights)
    grads = tape.gradient(loss, net.trainable_variables)
    print(each.numpy(), loss.numpy())
