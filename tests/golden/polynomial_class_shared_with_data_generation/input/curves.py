import numpy as np


class Curve:
    def __init__(self, coeffs, jitter):
        self.coeffs = coeffs
        self.jitter = jitter

    def __call__(self, xs, noisy=False):
        acc = 0.0
        for power, c in enumerate(self.coeffs):
            acc += c * xs ** power
        acc = np.sum(acc, axis=1)
        if noisy:
            acc = acc + np.random.normal(0, self.jitter, len(xs)).astype("float32")
        return acc
