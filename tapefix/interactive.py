"""`--write --interactive`: one question for each finding, as `git add -p` asks them.

After each edit the text is checked again, so every repair that is shown was proved on the text that it
would change. The answers add up in memory, and nothing here writes a file.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum
from pathlib import Path

from tapefix import driver
from tapefix.batch import Batch, Repairs, check_batch
from tapefix.config import Config
from tapefix.findings import Finding, TapefixError
from tapefix.report.diff import render_diff
from tapefix.report.display import paint, printable
from tapefix.report.terminal import emit, is_terminal, progress_line
from tapefix.report.text import full
from tapefix.rules import NOT_CHECKED
from tapefix.sources import Selection, Source, Workspace
from tapefix.suppressions import UNUSED, ignore_edit

Changes = Sequence[tuple[Source, Source]]


class Answer(Enum):
    """Each value is the key to press, and what it does."""

    REPAIR = "y", "make this repair"
    DETACH = "d", "mark it as deliberate, with tf.stop_gradient"
    IGNORE = "i", "ignore it with a comment"
    SKIP = "n", "leave it as it is"
    QUIT = "q", "write what you have chosen so far, and leave the rest (Ctrl-C writes nothing)"


def choose_repairs(batch: Batch, workspace: Workspace, color: bool) -> Repairs:
    """The edits that the user picks, with the findings that they settle."""
    review = _Review(workspace, color)
    for paths, config in batch:
        if not review.go_through(paths, config):
            break
    changes = tuple((workspace.source(path), review.workspace.source(path)) for path in sorted(review.edited))
    report = check_batch(batch, review.workspace)
    return Repairs(changes, tuple(review.settled), report, report)


class _Review:
    def __init__(self, workspace: Workspace, color: bool) -> None:
        self.workspace, self._color = workspace, color
        self.edited: set[Path] = set()
        self.settled: list[Finding] = []
        self._skipped: Counter[object] = Counter()

    def go_through(self, paths: Sequence[Path], config: Config) -> bool:
        """Ask about each finding of one project. False if the user has quit."""
        selection, memo = Selection(paths, config, self.workspace), driver.Memo()
        while True:
            with progress_line() as progress:
                findings = driver.check(paths, config, self.workspace, progress=progress, memo=memo).findings
            waiting = list(self._undecided(findings))
            for index, finding in enumerate(waiting):
                choices = self._choices(finding, selection)
                answer = self._ask(finding, choices, len(waiting) - index) if choices else Answer.SKIP
                if answer is Answer.QUIT:
                    return False
                if answer is Answer.SKIP:
                    self._skipped[self._identity(finding)] += 1
                    continue
                shared = answer is not Answer.IGNORE
                self.settled += [f for f in findings if f is finding or shared and f.fix == finding.fix]
                self.edited.update(after.path for _, after in choices[answer])
                self.workspace = self.workspace.with_sources(after for _, after in choices[answer])
                break
            else:
                return True

    def _identity(self, finding: Finding) -> object:
        """What stays the same of a finding when an edit above it moves it."""
        span = finding.span
        line = self.workspace.source(span.path).line(span.start.row, span.cell)
        return span.path, span.cell, finding.code, line.strip()

    def _undecided(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        seen: Counter[object] = Counter()
        for finding in findings:
            if finding.code not in NOT_CHECKED and finding.code != UNUSED:
                seen[identity := self._identity(finding)] += 1
                if seen[identity] > self._skipped[identity]:
                    yield finding

    def _choices(self, finding: Finding, selection: Selection) -> dict[Answer, Changes]:
        """The changes that each answer would make, for those that can be made in the given paths."""
        edits = {
            Answer.REPAIR: finding.fix.edits if finding.fix else (),
            Answer.DETACH: finding.alternative.edits if finding.alternative else (),
            Answer.IGNORE: (ignore_edit(self.workspace.source(finding.span.path), finding),),
        }
        choices: dict[Answer, Changes] = {}
        for answer, own in edits.items():
            if own and all(selection.may_write(edit.span.path) for edit in own):
                try:
                    choices[answer] = self.workspace.edited(own)
                except TapefixError:  # as a comment cannot go on the line of a magic
                    continue
        return choices

    def _ask(self, finding: Finding, choices: dict[Answer, Changes], waiting: int) -> Answer:
        emit(self._shown(finding, choices), sys.stderr)
        answers = {answer.value[0]: answer for answer in (*choices, Answer.SKIP, Answer.QUIT)}
        unsafe = " unsafe" if finding.fix and finding.fix.applicability == "unsafe" else ""
        question = f"Make this{unsafe} repair" if Answer.REPAIR in choices else "No repair here. What now"
        prompt = paint(f"({waiting} left) {question} [{','.join(answers)},?]? ", "frame", self._color)
        while True:
            emit(prompt, sys.stderr)
            typed = sys.stdin.readline() if sys.stdin else ""
            if not typed.endswith("\n") or not is_terminal(sys.stdin):
                emit("\n", sys.stderr)
            word = typed.strip().lower() if typed else "q"
            if answer := answers.get({"yes": "y", "no": "n", "quit": "q"}.get(word, word)):
                emit("\n", sys.stderr)
                return answer
            emit("".join(f"{key} - {each.value[1]}\n" for key, each in answers.items()), sys.stderr)

    def _shown(self, finding: Finding, choices: dict[Answer, Changes]) -> str:
        parts = [full(replace(finding, fix=None, alternative=None), self.workspace, self._color) + "\n"]
        for answer, fix in ((Answer.REPAIR, finding.fix), (Answer.DETACH, finding.alternative)):
            if fix and answer in choices:
                title = paint(f"{answer.value[0]}: {printable(fix.message)}", "bold", self._color)
                parts.append(f"{title}\n{render_diff(choices[answer], color=self._color)}")
            elif fix:
                parts.append("Its repair would edit files outside the given paths.\n")
        return "\n".join(dict.fromkeys(parts))
