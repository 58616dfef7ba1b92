"""Run tapefix on public repositories, each at the commit that repositories.txt gives.

    python benchmarks/repositories.py get FOLDER    fetch the commits with git, outside the checkout
    python benchmarks/repositories.py check FOLDER  print each one's CPU time, peak memory and findings

With --list benchmarks/slow_repositories.txt it takes the slowest known, and those that were tuned on.
Nothing in the repositories is run. Use the interpreter of an environment that has tapefix.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# Data sets and weights are most of a repository's size, and tapefix reads none of them.
WANTED = ("*.py", "*.ipynb", "pyproject.toml", "setup.cfg")


class Result(NamedTuple):
    status: int
    seconds: float
    megabytes: float
    findings: list[str]
    summary: list[str]


def listed(path: Path) -> dict[str, str]:
    """Each repository's commit."""
    rows = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    return {row[0]: row[1] for row in rows if row and not row[0].startswith("#")}


def get(url: str, commit: str, folder: Path) -> bool:
    """Put one commit's Python files into a folder, and say whether that worked."""
    folder.mkdir(parents=True, exist_ok=True)
    steps = (
        ["init", "--quiet"],
        ["config", "remote.origin.url", url],
        ["sparse-checkout", "set", "--no-cone", *WANTED],
        ["fetch", "--quiet", "--depth=1", "--filter=blob:none", "origin", commit],
        ["checkout", "--quiet", "--detach", commit],
    )
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}  # or one that was deleted asks for a password
    return all(subprocess.run(["git", *step], cwd=folder, env=environment).returncode == 0 for step in steps)


def check(folder: Path, timeout: float) -> Result:
    """Check a folder: the CPU time of all of tapefix's processes, and the peak memory of the largest."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", encoding="utf-8") as err:
        report = Path(scratch, "report.txt")
        report.touch()
        command = [Path(sys.executable).with_name("tapefix"), "--output-format=concise", "-o", report, "."]
        process = subprocess.Popen(command, cwd=folder, stderr=err, start_new_session=True)
        timer = threading.Timer(timeout, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        err.seek(0)
        findings = re.findall(r".*: (?:error|warning)\[.*", report.read_text(encoding="utf-8"))
        summary = err.read().splitlines()
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return Result(process.returncode, seconds, megabytes, findings, summary)


def counted(pattern: str, results: Iterable[Result]) -> int:
    """The sum of a count that the summaries give, where `N` stands in the pattern."""
    text = "\n".join(line for result in results for line in result.summary).replace(",", "")
    return sum(map(int, re.findall(pattern.replace("N", r"(\d+)"), text)))


def check_all(folders: dict[str, Path], timeout: float) -> list[str]:
    """Print the result of each repository and the totals. Returns those that could not be checked."""
    results = {}
    for name, folder in folders.items():
        if not any(folder.glob("[!.]*")):
            print(f"{name}: not fetched")
            continue
        result = check(folder, timeout)
        if result.status not in (0, 1):
            timed_out = result.status == -signal.SIGKILL
            print(f"{name}: {'stopped' if timed_out else 'failed'}", *result.summary, sep="\n    ")
            continue
        results[name] = result
        heading = f"{name}: {result.seconds:.2f} s, {result.megabytes:.0f} MB"
        print(heading, *result.findings, *result.summary[:3], sep="\n    ", flush=True)
    if results:
        seconds = [result.seconds for result in results.values()]
        print(
            f"{sum(len(each.findings) for each in results.values())} findings in {len(results)} repositories"
        )
        checked, missed = (
            counted(each, results.values()) for each in ("in N tape", "N tapes? w.* not checked")
        )
        print(f"Tapes: {checked} checked, {missed} not checked")
        median, most, total = statistics.median(seconds), max(seconds), sum(seconds)
        print(f"CPU time: {median:.2f} s at the median, {most:.2f} s at most, {total:.1f} s in all")
        print(f"Memory: {max(each.megabytes for each in results.values()):.0f} MB at most")
    return [name for name in folders if name not in results]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=("get", "check"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--list", type=Path, default=Path(__file__).with_suffix(".txt"), metavar="FILE")
    parser.add_argument("--host", default="https://github.com", metavar="URL", help="or that of a mirror")
    parser.add_argument("--timeout", type=float, default=120, metavar="SECONDS", help="for each check")
    options = parser.parse_args()
    commits = listed(options.list)
    folders = {name: options.folder / name.replace("/", "+") for name in commits}
    if options.job == "get":
        missed = [name for name in commits if not get(f"{options.host}/{name}", commits[name], folders[name])]
    else:
        missed = check_all(folders, options.timeout)
    if missed:
        sys.exit(f"Could not {options.job} {', '.join(missed)}")


if __name__ == "__main__":
    main()
