"""A tape's code took more steps to follow than the analysis allows.

Nothing is known of that tape, so silence about it means nothing. `tapefix run` can still check it.
The budgets are in `tapefix/limits.py`, each with its reason.
"""
