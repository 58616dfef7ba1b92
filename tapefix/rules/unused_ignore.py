"""A `# tapefix: ignore` comment no longer hides any finding.

It is reported only under `--strict`. Remove the comment, so that it cannot hide a later one. A comment for a
rule that takes a run to find, such as `non-finite-gradient`, is never reported.
"""
