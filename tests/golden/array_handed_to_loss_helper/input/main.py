import numpy
import tensorflow as tf

returns = numpy.random.normal(0.01, 0.05, size=(30, 4)).astype("float32")
raw_alloc = tf.Variable([0.3, -0.2, 0.1, 0.5])


def objective(alloc, history, aversion=4.0):
    daily = history.dot(alloc)
    downside = numpy.minimum(daily, 0)
    risk = numpy.sqrt((downside ** 2).mean())
    return tf.constant(aversion * risk - daily.sum(), dtype=tf.float32)


trace = []
for aversion in (1.0, 4.0):
    with tf.GradientTape() as tape:
        alloc = tf.nn.softmax(raw_alloc)
        loss = objective(alloc.numpy(), returns, aversion)
    grads = tape.gradient(loss, [raw_alloc])
    trace.append(float(loss))

print(trace, objective(numpy.full(4, 0.25, dtype="float32"), returns).numpy())
