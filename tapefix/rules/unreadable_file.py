"""A file that had to be read could not be.

It may hold a tape, or a tape's code may import it, and it is not valid Python for the interpreter that
runs tapefix, cannot be decoded, or is over a [limit](configuration.md). The other files are still
checked, and so are the other cells of a notebook. Mend the file, or exclude it.
"""
