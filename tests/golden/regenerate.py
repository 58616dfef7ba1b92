"""Rewrite report.txt and expected/ of the golden cases that are named, or of all."""

import shutil
import sys
import tempfile
from pathlib import Path

from golden_cases import CASES


def regenerate(case):
    with tempfile.TemporaryDirectory() as scratch:
        project = case.staged(Path(scratch) / "project")
        report = case.tapefix(project)
        written = case.tapefix(project, "--write", "--unsafe-fixes")
    for result in (report, written):
        if result.status not in (0, 1):
            return result.output
    (case.folder / "report.txt").write_bytes(report.output.encode())
    shutil.rmtree(case.folder / "expected", ignore_errors=True)
    for name, data in case.changed(written).items():
        path = case.folder / "expected" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return ""


def main(names):
    if unknown := set(names) - {case.name for case in CASES}:
        return f"no such case: {', '.join(sorted(unknown))}"
    failures = {case.name: regenerate(case) for case in CASES if case.name in names or not names}
    return "".join(f"{name}: {failure}" for name, failure in failures.items() if failure) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
