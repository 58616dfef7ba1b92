"""The language server: the driver's findings as diagnostics, and its repairs as code actions."""

from __future__ import annotations

__all__ = ["serve"]


def serve() -> None:
    """Speak the Language Server Protocol on standard input and output until the editor leaves."""
    from tapefix.server.handlers import create_server

    create_server().start_io()
