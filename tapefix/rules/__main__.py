"""Print the manual of the rules: `python -m tapefix.rules > docs/rules.md`."""

from tapefix.rules import NAMES, page


def manual() -> str:
    """Every rule's page, under a table of contents."""
    rows = [f"| [`{name}`](#{name}) | {page(name).splitlines()[2]} |" for name in NAMES]
    head = [
        "# Rules",
        "",
        "<!-- Generated from the rules' docstrings: python -m tapefix.rules > docs/rules.md -->",
        "",
        "`tapefix rule NAME` prints any of these pages.",
        "",
        "| Rule | Cause |",
        "|---|---|",
    ]
    return "\n".join([*head, *rows, "", *map(page, NAMES)])


if __name__ == "__main__":
    print(manual(), end="")
