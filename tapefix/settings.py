"""Reading settings, from `[tool.tapefix]` in pyproject.toml and from flags of the same names."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tapefix.config import Config, unknown
from tapefix.findings import TapefixError
from tapefix.rules import NAMES

_SWITCHES = ("unsafe-fixes", "strict", "verbose")
_LISTS = ("select", "ignore", "exclude", "source-roots", "losses", "mappings")


def load_config(root: Path) -> Config:
    """The settings of the project in a folder, or the defaults. Raises `TapefixError`."""
    root = Path(os.path.abspath(root))
    file = root / "pyproject.toml"
    try:
        data = file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise TapefixError(f"{file}: {error.strerror}") from None
    if b"tapefix" not in data:
        return Config(root=root)

    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool", {})
    except (ValueError, RecursionError) as error:
        raise TapefixError(f"{file} is not valid TOML: {error}") from None
    table = tools.get("tapefix", {}) if isinstance(tools, dict) else {}
    try:
        if not isinstance(table, dict):
            raise TapefixError("it must be a table")
        return with_settings(Config(root=root), table, root)
    except TapefixError as error:
        raise TapefixError(f"{file}: [tool.tapefix]: {error}") from None


def with_settings(config: Config, settings: Mapping[str, object], folder: Path) -> Config:
    """`config` under more settings, whose paths are relative to `folder`. Raises `TapefixError`.

    `select` and the switches replace what was set, and the other lists add to it.
    """
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if key in _SWITCHES:
            if not isinstance(value, bool):
                raise TapefixError(f"`{key}` must be true or false")
            changes[key.replace("-", "_")] = value
        elif key not in _LISTS:
            raise TapefixError(unknown("key", key, _LISTS + _SWITCHES))
        elif not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise TapefixError(f"`{key}` must be a list of strings")
        elif key == "select":
            changes["select"] = frozenset(map(known_rule, value))
            changes["ignore"] = changes.get("ignore", config.ignore - changes["select"])
        elif key == "ignore":
            changes["ignore"] = changes.get("ignore", config.ignore) | frozenset(map(known_rule, value))
        elif key == "exclude":
            changes["exclude"] = config.exclude + tuple(_pattern(item, folder, config.root) for item in value)
        elif key == "source-roots":
            changes["source_roots"] = config.source_roots + tuple(_folder(folder, item) for item in value)
        elif key == "losses":
            changes["losses"] = config.losses + tuple(_loss(folder, item) for item in value)
        else:
            changes["mappings"] = config.mappings + tuple(_file(folder, item, "mapping") for item in value)
    return replace(config, **changes)


def settings_in(options: Mapping[str, Any]) -> dict[str, object]:
    """The flags that were given, under their names in `[tool.tapefix]`."""
    rules = {
        name: tuple(rule.strip() for listed in options[name] for rule in listed.split(","))
        for name in options.keys() & {"select", "ignore"}
    }
    given = {**options, **rules}.items()
    return {name.replace("_", "-"): value for name, value in given if value not in (None, ())}


def known_rule(name: str) -> str:
    """`name`, if it is a rule's. Raises `TapefixError` with the nearest match."""
    if name not in NAMES:
        raise TapefixError(unknown("rule", name, NAMES))
    return name


def _pattern(pattern: str, folder: Path, root: Path | None) -> str:
    """A pattern that is relative to `folder` as one relative to the root."""
    pattern = pattern.replace(os.sep, "/")
    sign, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    if "/" not in body.rstrip("/") or body.startswith("**/"):
        return pattern
    root = root or folder
    inside = Path(body).is_relative_to(root) and root != root.parent
    relative = os.path.relpath(body if inside else folder / body.lstrip("/"), root).replace(os.sep, "/")
    return f"{sign}/{relative}{'/' * body.endswith('/')}"


def _folder(folder: Path, name: str) -> Path:
    path = Path(os.path.abspath(folder / name))
    if not os.path.isdir(path):
        raise TapefixError(f"the source root `{name}` is not a folder")
    return path


def _file(folder: Path, name: str, kind: str) -> Path:
    path = Path(os.path.abspath(folder / name))
    if not os.path.isfile(path):
        raise TapefixError(f"the {kind} file `{name}` does not exist")
    return path


def _loss(folder: Path, spelled: str) -> tuple[Path, str]:
    file, _, name = spelled.rpartition(":")
    if not file or not all(part.isidentifier() for part in name.split(".")):
        raise TapefixError(f"the loss `{spelled}` must read FILE:NAME, as in losses.py:dice_loss")
    return _file(folder, file, "loss"), name
