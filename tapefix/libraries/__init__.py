"""What TensorFlow, Keras and the standard library do. Importing a module registers its hooks."""

from tapefix.libraries import (
    copies,
    iteration,
    keras_layers,
    keras_models,
    keras_names,
    keras_training,
    keras_weights,
    launchers,
    python_calls,
    reflection,
    sites,
    tapes,
    tensorflow_calls,
    tensors,
    unseen_models,
)

__all__ = [
    "copies",
    "iteration",
    "keras_layers",
    "keras_models",
    "keras_names",
    "keras_training",
    "keras_weights",
    "launchers",
    "python_calls",
    "reflection",
    "sites",
    "tapes",
    "tensorflow_calls",
    "tensors",
    "unseen_models",
]
