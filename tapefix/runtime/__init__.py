"""`tapefix run`, `tapefix verify` and `tapefix.explain()`: what only a running program can show."""

from tapefix.runtime.explaining import Explanation, GradientError, explain

__all__ = ["Explanation", "GradientError", "explain"]
