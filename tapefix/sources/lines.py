"""Lines as Python's parser and editors count them.

`str.splitlines` also breaks at form feeds and U+2028, and so would miscount.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from os.path import commonprefix

LINE_END = re.compile(r"\r\n|\r|\n")


def split_lines(text: str) -> list[str]:
    """The lines, each with its own line end."""
    return io.StringIO(text, newline="").readlines()


def common_ends(one: Sequence[str], other: Sequence[str]) -> tuple[int, int]:
    """How many lines or words two texts share at their start, and of the rest at their end."""
    head = len(commonprefix([tuple(one), tuple(other)]))
    return head, len(commonprefix([tuple(one[head:][::-1]), tuple(other[head:][::-1])]))
