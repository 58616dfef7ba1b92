"""The rules' manual pages in short."""

from __future__ import annotations

import re

from tapefix.rules import NAMES, page


def rule_summary(name: str) -> str:
    """The first sentence of a rule's page."""
    paragraphs = [part for part in page(name).split("\n\n") if part.strip() and not part.startswith("#")]
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(paragraphs[0].split()))[0]


def rule_list() -> str:
    """A line for each rule."""
    width = max(map(len, NAMES))
    return "".join(f"{name:{width}}  {rule_summary(name)}\n" for name in NAMES)
