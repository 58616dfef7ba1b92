import numpy
import tensorflow

rate = tensorflow.Variable(0.7)
amplitude = tensorflow.Variable(1.5)
times = numpy.arange(6)
readings = 2.0 * numpy.exp(-0.4 * times)


def decay(t):
	return amplitude * tensorflow.exp(-rate * t)


def fit_step():
	with tensorflow.GradientTape() as tape:
		sse = tensorflow.reduce_sum((decay(times) - readings) ** 2)
	return sse, tape.gradient(sse, [rate, amplitude])


loss, grads = fit_step()
