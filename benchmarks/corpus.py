"""Measure accuracy on a million lines of published packages that use GradientTape.

    python benchmarks/corpus.py get FOLDER     unpack the packages' Python files, outside the checkout
    python benchmarks/corpus.py alarms FOLDER  list the findings; no real cut is known in these packages
    python benchmarks/corpus.py plant FOLDER   wrap each tape's target in `numpy.abs`, and count those found

The packages are those of corpus.txt, or of `--pins`. Nothing in them is run, and planting happens in memory.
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


def get(folder: Path, pins: Path) -> None:
    for pin in pins.read_text(encoding="utf-8").split():
        with tempfile.TemporaryDirectory() as scratch:
            options = [
                "--quiet",
                "--no-deps",
                "--ignore-requires-python",
                "--only-binary=:all:",
                f"--dest={scratch}",
            ]
            subprocess.run([sys.executable, "-m", "pip", "download", *options, pin], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                code = [each for each in wheel.namelist() if each.endswith(".py")]
                wheel.extractall(folder / pin.partition("==")[0], code)


def alarms(folder: Path) -> None:
    report = driver.check([folder], Config(), repairs=False)
    for finding in report.findings:
        place = f"{finding.span.path.relative_to(folder)}:{finding.span.start.row}"
        print(f"{place}: {finding.code}: {finding.message}")
    print(f"{len(report.findings)} findings in {report.files} files with {report.tapes} tapes")
    print(f"{report.unchecked_tapes} tapes were not checked")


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


def planted(folder: Path) -> tuple[Workspace, set[tuple[Path, int]]]:
    """The files with cuts in them, and the rows of those."""
    workspace = Workspace()
    sources: list[Source] = []
    rows = set()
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
            rows |= {(path, row) for row in places.values()}
    return workspace.with_sources(sources), rows


def plant(folder: Path) -> None:
    workspace, rows = planted(folder)
    report = driver.check([folder], Config(), workspace, repairs=False)
    missed = rows - {(finding.span.path, finding.span.start.row) for finding in report.findings}
    for path, row in sorted(missed):
        print(f"missed {path.relative_to(folder)}:{row}")
    print(f"{len(rows) - len(missed)} of {len(rows)} planted cuts found")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=("get", "alarms", "plant"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pins", type=Path, default=Path(__file__).with_suffix(".txt"), metavar="FILE")
    options = parser.parse_args()
    folder = options.folder.absolute()
    if options.job == "get":
        get(folder, options.pins)
    else:
        (alarms if options.job == "alarms" else plant)(folder)


if __name__ == "__main__":
    main()
