"""Turn the changes of a repair into text edits that touch nothing else."""

from tapefix.transforms.checking import check_rendered
from tapefix.transforms.refusal import CannotRender
from tapefix.transforms.rendering import render

__all__ = ["CannotRender", "check_rendered", "render"]
