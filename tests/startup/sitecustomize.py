"""Halves the time that TensorFlow takes to start and end in the programs that the tests run.

Keras imports some large libraries if they are installed, as they are for other tests. Here it starts as it
does where they are not. A program can still import them itself.
"""

import atexit
import gc
import sys
import traceback

OPTIONAL = ("sklearn", "scipy", "pandas", "matplotlib", "IPython")
FRAMEWORK = ("tensorflow", "keras")


class Lean:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "tensorflow":
            gc.set_threshold(100_000)  # importing it makes a million objects and no garbage
            atexit.register(gc.freeze)
        elif name in OPTIONAL:
            frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
            if any(frame.f_globals.get("__name__") in FRAMEWORK for frame in frames):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)


sys.meta_path.insert(0, Lean)
