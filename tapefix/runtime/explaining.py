"""`tapefix.explain()`: the observer of `tapefix run`, around one block of the caller's own process."""

from __future__ import annotations

import contextlib
import importlib
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tapefix.findings import Finding, TapefixError

if TYPE_CHECKING:
    from tapefix.runtime.observed import Observed
    from tapefix.sources import Workspace


class GradientError(AssertionError):
    """Raised by `explain(raises=True)`. The message is the report."""

    def __init__(self, report: str, findings: tuple[Finding, ...] = ()) -> None:
        super().__init__(report)
        self.findings = findings


@dataclass
class Explanation:
    """What `explain` observed. It is filled in when the block ends."""

    findings: tuple[Finding, ...] = ()
    tapes: int = 0
    text: str = ""
    _draw: Callable[[], str] = field(default=str, repr=False, compare=False)

    @property
    def html(self) -> str:
        """The findings and each layer's gradient as one self-contained HTML element."""
        return self._draw()

    def _repr_html_(self) -> str:
        return self.html


@contextlib.contextmanager
def explain(*, raises: bool = False, calls: int = 3, quiet: bool = False) -> Iterator[Explanation]:
    """Watch the gradients taken in the block, and report on stderr those that fail.

    The first `calls` uses of each tape are searched for cuts; all are measured.

    With `raises`, raise `GradientError` instead; also if the block took no gradient or part of it could
    not be followed, since a test would then pass without having looked. With `quiet`, print nothing.
    Raises `TapefixError` if TensorFlow is not installed.
    """
    if calls < 1:
        raise TapefixError(f"`calls` must be at least 1, not {calls}")
    try:
        importlib.import_module("tensorflow")
    except ImportError as error:
        raise TapefixError(f"tapefix.explain() needs TensorFlow: {error}") from None
    from tapefix.runtime.probe.watcher import Watcher

    explanation, observer, crash = Explanation(), Watcher(calls), None
    observer.start()
    try:
        yield explanation
    except BaseException as error:
        crash = error
        observer.crashed(error)
        raise
    finally:
        observer.stop()
        observed, workspace = _judge(observer.results())
        _fill(explanation, observed, workspace)
        if raises and explanation.findings and isinstance(crash, Exception | None):
            raise GradientError(explanation.text, explanation.findings) from crash
        if raises and crash is None and observed.report.failure:
            raise TapefixError(observed.report.failure)
        if raises and crash is None and (observed.gaps or not observed.examined):
            raise GradientError(explanation.text)
        if not raises and not quiet:
            print(explanation.text, file=sys.stderr)


def _judge(results: Mapping[str, Any]) -> tuple[Observed, Workspace]:
    from tapefix.config import Config
    from tapefix.driver.running_notebook import RunningNotebook
    from tapefix.runtime.cells import cell_files, in_cells
    from tapefix.runtime.observed import judge
    from tapefix.settings import load_config
    from tapefix.sources import Source, Workspace, project_root

    if notebook := RunningNotebook.current():
        results = in_cells(results, notebook)
    # A notebook's cell is no file, but Python keeps its text.
    crashed = results["exception"]["places"] if results["exception"] else ()
    names = {place["path"] for place in (*results["ran"], *crashed)}
    cells = {name: "".join(linecache.getlines(name)) for name in names if not os.path.isfile(name)}
    workspace = Workspace().with_sources(Source.from_text(Path(n), text) for n, text in cells.items() if text)
    workspace = workspace.with_sources(cell_files(notebook) if notebook else ())
    root = project_root(Path.cwd())
    team = load_config(root) if root else Config()
    config = Config(mappings=team.mappings, source_roots=team.source_roots, root=team.root)
    return judge(results, config, workspace), workspace


def _fill(explanation: Explanation, observed: Observed, workspace: Workspace) -> None:
    from tapefix.report import render_report
    from tapefix.report.page import render_fragment

    report, summary = observed.report, observed.summary
    body = render_report(report, "text", workspace, color=False, summary=False)
    explanation.findings, explanation.tapes = report.findings, report.tapes
    explanation.text = "\n".join(filter(None, [body, summary]))
    explanation._draw = partial(render_fragment, "", summary, report, observed.gradients, workspace)
