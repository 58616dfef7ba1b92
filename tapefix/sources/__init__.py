"""Finding, decoding and safely writing files, notebooks and unsaved buffers."""

from tapefix.sources.discovery import project_root
from tapefix.sources.source import Source, absolute
from tapefix.sources.unreadable import Unreadable
from tapefix.sources.workspace import Workspace, is_excluded

__all__ = ["Source", "Unreadable", "Workspace", "absolute", "is_excluded", "project_root"]
