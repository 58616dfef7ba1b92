"""The part of `run` and `verify` that lives in the observed program's process.

It may be loaded into another environment, so it keeps to Python 3.9, imports only the standard library,
NumPy and TensorFlow, refers to itself by relative imports, and hands back JSON values.
"""
