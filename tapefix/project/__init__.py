"""A lazy index of the user's code: modules, imports, definitions, and who mentions what."""

from tapefix.project.index import Project
from tapefix.project.modules import Module

__all__ = ["Module", "Project"]
