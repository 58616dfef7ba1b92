"""The target does not depend on the source at all.

A typical case is Grad-CAM on a model with several heads, where the chosen layer lies on another
branch than the chosen output. Only `tapefix run` reports this: it says where the branches part, and
which outputs do depend on the source. Choose a layer and an output that belong together.

A check without running adds a note to its summary where it followed all the code behind a target and
saw no source in it.
"""
