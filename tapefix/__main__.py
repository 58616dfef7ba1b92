"""`python -m tapefix`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the current folder first, where a project's own `token.py` or `click.py` would be run as ours.
    if sys.path and os.path.abspath(sys.path[0]) == os.getcwd():
        del sys.path[0]

    from tapefix.cli import main

    main()
