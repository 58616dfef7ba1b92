"""A `# tapefix: ignore` comment no longer hides any finding.

It is reported only under `--strict`. Remove the comment, so that it cannot hide a later one.
"""
