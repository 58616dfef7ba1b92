"""A project's `[tool.black]` settings, and the one place where Black is called."""

from __future__ import annotations

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class BlackSettings:
    line_length: int = 88
    target_versions: tuple[str, ...] = ()
    normalises_strings: bool = True
    magic_trailing_comma: bool = True
    preview: bool = False
    unstable: bool = False
    features: tuple[str, ...] = ()


def settings_for(path: Path) -> BlackSettings:
    """The settings that Black would find for the file, or its defaults where they cannot be read."""
    for folder in path.parents:
        try:
            table = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["tool"]["black"]
        except (OSError, ValueError, KeyError, TypeError):
            table = None
        if isinstance(table, dict):
            return _from_table(
                {key.replace("--", "").replace("_", "-"): value for key, value in table.items()}
            )
        if (folder / ".git").exists() or (folder / ".hg").is_dir():
            break
    return BlackSettings()


def _from_table(table: dict[str, Any]) -> BlackSettings:
    def words(key: str) -> tuple[str, ...]:
        return tuple(map(str, table[key])) if isinstance(table.get(key), list) else ()

    length = str(table.get("line-length"))
    return BlackSettings(
        line_length=int(length) if length.isdecimal() else BlackSettings.line_length,
        target_versions=words("target-version"),
        normalises_strings=not table.get("skip-string-normalization"),
        magic_trailing_comma=not table.get("skip-magic-trailing-comma"),
        preview=bool(table.get("preview")),
        unstable=bool(table.get("unstable")),
        features=words("enable-unstable-feature"),
    )


def run_black(text: str, settings: BlackSettings) -> str | None:
    """`text` as Black formats it, or None if Black cannot read it."""
    import black
    from black.mode import Mode, Preview, TargetVersion

    mode = Mode(
        target_versions={each for each in TargetVersion if each.name.lower() in settings.target_versions},
        line_length=settings.line_length,
        string_normalization=settings.normalises_strings,
        magic_trailing_comma=settings.magic_trailing_comma,
        preview=settings.preview or settings.unstable,
        unstable=settings.unstable,
        enabled_features={each for each in Preview if each.name in settings.features},
    )
    try:
        return black.format_str(text, mode=mode)
    except Exception:  # Black promises no API, and a repair is still right without its formatting.
        return None
