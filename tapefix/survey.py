"""Choosing the files to examine, and getting through them quickly: on two cores, or from memory."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tapefix.config import Config
from tapefix.flow.markers import may_hold_tape
from tapefix.project import Project
from tapefix.sources import Workspace

if TYPE_CHECKING:
    from tapefix.examination import Examination

Progress = Callable[[int, int], None]
_WORTH_FORKING = 400_000  # bytes of code with tapes in it


@dataclass
class Memo:
    """What a long-lived caller keeps between checks, so that only what has changed is examined again."""

    projects: dict[tuple[Path, Path | None], Project] = field(default_factory=dict)
    examinations: dict[Project, dict[Path, Examination]] = field(default_factory=dict)

    def project(self, root: Path, workspace: Workspace, config: Config, lone: Path | None) -> Project:
        """The project at a root as it is now, with whatever is still true of it."""
        old = self.projects.get((root, lone))
        changed = old.refresh(workspace) if old is not None and old.config == config else None
        if old is None or changed is None:
            if old is not None:
                del self.examinations[old]
            old = self.projects[root, lone] = Project(root, workspace, config, lone)
            old.refresh(workspace)
            self.examinations[old] = {}
        known = self.examinations[old]
        for path, examination in list(known.items()) if changed else ():
            # A changed file may also have become a caller.
            stem = path.stem.encode()
            if any(
                other in examination.touched
                or stem + b" import" in workspace.data(other)
                or b"import " + stem in workspace.data(other)
                for other in changed or ()
            ):
                del known[path]
        return old


def candidates(project: Project, given: Sequence[Path], everything: bool) -> list[Path]:
    """The files that may hold a tape which lies in, or reaches, the given files."""
    files = dict.fromkeys(given)
    for path in () if everything else given:
        # A file that no other names, and that has no class to be found by its methods, is reached by none.
        data = project.workspace.data(path)
        if path.suffix == ".py" and b"def " in data or b"lambda" in data:
            named = (
                path.stem == "__init__"
                or b"class " in data
                or set(project.mentioning(path.stem, path)) - {path}
            )
            files.update(dict.fromkeys(project.neighbours(path) if named else ()))
    losses = {path for path, _ in project.config.losses}
    return sorted(losses | {path for path in files if project.satisfies(path, may_hold_tape)})


def examine_all(
    project: Project, paths: Sequence[Path], progress: Progress | None, memo: Memo | None
) -> list[Examination]:
    """An examination of each file."""
    if not paths:
        return []
    from tapefix.examination import examine
    from tapefix.mapping import load_table

    table = load_table(project.config.mappings)
    done = memo.examinations[project] if memo is not None and project in memo.examinations else {}

    def work(path: Path) -> Examination:
        if path not in done:
            if progress is not None:
                progress(min(len(done), len(paths)), len(paths))
            done[path] = examine(project, table, path)
        return done[path]

    if (
        memo is None
        and _can_fork()
        and sum(len(project.workspace.data(path)) for path in paths) > _WORTH_FORKING
    ):
        _share(paths, work, lambda path: examine(project, table, path), done)
    return [work(path) for path in paths]


def _can_fork() -> bool:
    threads = sys.modules.get("threading")
    alone = threads is None or threads.active_count() == 1
    # Forking a process that has loaded TensorFlow, or that runs on macOS, may hang.
    return (
        sys.platform == "linux"
        and alone
        and "tensorflow" not in sys.modules
        and len(os.sched_getaffinity(0)) > 1
    )


def _share(
    paths: Sequence[Path],
    work: Callable[[Path], Examination],
    examine: Callable[[Path], Examination],
    done: dict[Path, Examination],
) -> None:
    """Work from the front while a child works from the back, so that each parses its own packages.

    A graph cannot be sent back, so the few files in which the child finds something are left undone.
    """
    import mmap
    import multiprocessing

    taken = mmap.mmap(-1, len(paths))
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def help_out() -> None:
        clean = []
        try:
            for at in reversed(range(len(paths))):
                if taken[at]:
                    break
                taken[at] = 1
                result = examine(paths[at])
                clean += [] if result.diagnoses else [replace(result)]
        except BaseException:  # the parent meets the same failure, and reports it
            pass
        theirs.send(clean)
        os._exit(0)

    child = context.Process(target=help_out, daemon=True)
    child.start()
    theirs.close()
    try:
        for at, path in enumerate(paths):
            if taken[at]:
                break
            taken[at] = 1
            work(path)
        done.update({result.path: result for result in ours.recv()})
    except EOFError:
        pass  # the child was killed, and its files are examined here
    finally:
        child.kill()
        ours.close()
