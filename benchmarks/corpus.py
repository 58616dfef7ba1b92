"""Measure accuracy on a million lines of published packages that use GradientTape.

    python benchmarks/corpus.py get FOLDER     unpack the packages' Python files, outside the checkout
    python benchmarks/corpus.py alarms FOLDER  list the findings; no real cut is known in these packages
    python benchmarks/corpus.py plant FOLDER   wrap each tape's target in `numpy.abs`, and count those found

Nothing in the packages is run, and planting happens in memory.
"""

from __future__ import annotations

import argparse
import ast
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from tapefix import driver
from tapefix.config import Config
from tapefix.project import Module, scopes
from tapefix.sources import Source, Workspace

PACKAGES = {
    "adversarial-robustness-toolbox": "1.20.1",
    "alibi": "0.9.6",
    "cleverhans": "4.0.0",
    "dice-ml": "0.12",
    "dm-sonnet": "2.0.2",
    "gpflow": "2.11.2",
    "tensorflow-probability": "0.25.0",
    "tensorlayer": "2.2.5",
    "tf-agents": "0.19.0",
    "tf-explain": "0.3.1",
    "trieste": "4.6.1",
}


def get(folder: Path) -> None:
    for name, version in PACKAGES.items():
        with tempfile.TemporaryDirectory() as scratch:
            options = [
                "--quiet",
                "--no-deps",
                "--ignore-requires-python",
                "--only-binary=:all:",
                f"--dest={scratch}",
            ]
            subprocess.run(
                [sys.executable, "-m", "pip", "download", *options, f"{name}=={version}"], check=True
            )
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(folder / name, [each for each in wheel.namelist() if each.endswith(".py")])


def alarms(folder: Path) -> None:
    report = driver.check([folder], Config(), repairs=False)
    for finding in report.findings:
        place = f"{finding.span.path.relative_to(folder)}:{finding.span.start.row}"
        print(f"{place}: {finding.code}: {finding.message}")
    print(f"{len(report.findings)} findings in {report.files} files with {report.tapes} tapes")


def targets(module: Module) -> Iterator[ast.expr]:
    """What a tape's block last assigns to a name that a later `gradient` call of that tape is given."""
    for block in (node for node in module.parents if isinstance(node, ast.With)):
        tapes = {
            scopes.last_name(item.optional_vars)
            for item in block.items
            if "GradientTape" in ast.unparse(item)
        }
        siblings = module.siblings(block)
        later = siblings[siblings.index(block) + 1 :]
        for call in (node for statement in later for node in ast.walk(statement)):
            match call:
                case ast.Call(ast.Attribute(ast.Name(tape), "gradient"), [ast.Name(name), *_]) if (
                    tape in tapes
                ):
                    binders = [each for each in block.body if name in scopes.bound_names([each])]
                    match binders[-1:]:
                        case [ast.Assign([ast.Name()], value)]:
                            yield value
                    break


def plant(folder: Path) -> None:
    workspace = Workspace()
    sources: list[Source] = []
    planted = set()
    for path in workspace.files(folder, Config()):
        if b"GradientTape" in workspace.data(path):
            source = workspace.source(path)
            places = {source.offsets(value): value.lineno for value in targets(Module(source))}
            edits = [
                source.edit(at, at, text)
                for span in places
                for at, text in zip(span, ("numpy.abs(", ")"), strict=True)
            ]
            sources.append(source.edited(edits))
            planted |= {(path, row) for row in places.values()}
    report = driver.check([folder], Config(), workspace.with_sources(sources), repairs=False)
    missed = planted - {(finding.span.path, finding.span.start.row) for finding in report.findings}
    for path, row in sorted(missed):
        print(f"missed {path.relative_to(folder)}:{row}")
    print(f"{len(planted) - len(missed)} of {len(planted)} planted cuts found")


def main() -> None:
    jobs = {job.__name__: job for job in (get, alarms, plant)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    jobs[options.job](options.folder.absolute())


if __name__ == "__main__":
    main()
