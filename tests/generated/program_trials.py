"""Give a random program to tapefix, and let TensorFlow judge what comes back."""

import difflib
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from oracle import agree, run
from program_recipes import simpler
from program_text import has_cut, program, reference

import tapefix


@dataclass(frozen=True)
class Verdict:
    """`outcome` is what tapefix did. `fault` is a kind of failure, or empty, and `detail` shows it."""

    outcome: str
    fault: str = ""
    detail: str = ""


def trial(recipe):
    with tempfile.TemporaryDirectory() as scratch:
        return _Trial(recipe, Path(scratch).resolve()).verdict()


def minimised(recipe, verdict, key=lambda verdict: verdict.fault):
    """The simplest recipe found that has the same verdict by `key`, and its verdict."""
    for candidate in simpler(recipe):
        if key(other := trial(candidate)) == key(verdict):
            return minimised(candidate, other, key)
    return recipe, verdict


def reproduction(recipe, verdict):
    files = "".join(f"--- {name}\n{text}" for name, text in program(recipe).items())
    return f"{files}{verdict.detail}\n"


class _Trial:
    def __init__(self, recipe, scratch):
        self.recipe, self.scratch = recipe, scratch
        self.files = program(recipe)

    def _folder(self, name, files):
        folder = self.scratch / name
        folder.mkdir()
        for filename, text in files.items():
            (folder / filename).write_text(text, "utf-8")
        return folder

    def verdict(self):
        true = run(self._folder("reference", reference(self.recipe)))
        eager = run(self._folder("eager", program(self.recipe, eager=True)))
        if true.error or eager.error or not agree(eager.loss, true.loss):
            return Verdict("discarded", detail=true.error or eager.error or "the reference has another loss")
        if not all(
            np.isfinite(each).all() and np.abs(each).max() > 1e-4 for each in true.grads[:1] + true.loss
        ):
            return Verdict("discarded", detail="the true gradient is zero or not finite")

        project = self._folder("project", self.files)
        original = run(project) if self.recipe.frame == "graph" else eager
        # A cut can leave the numbers right by chance. Under `tf.function` it raises, or is no cut.
        is_right = not original.error and agree(original.grads, true.grads)
        works = is_right and (self.recipe.frame == "graph" or not has_cut(self.recipe))
        try:
            safe = tapefix.fix(project)
            # While a partial gradient is reported, only the unsafe repair promises the true one.
            is_safe = safe.changes and all(each.code != "partial-gradient" for each in safe.report.findings)
            repairs = safe if is_safe else tapefix.fix(project, unsafe=True)
        except Exception as error:
            return Verdict("crashed", f"tapefix raises {_kind(repr(error))}", repr(error))
        left = "".join(f"{each.code}: {each.message}\n  {each.help}\n" for each in repairs.report.findings)
        changed = {after.path.name: after.text for _, after in repairs.changes}
        if works:
            fault = "changes a program that works" if changed else "false alarm" if left else ""
            return Verdict("works", fault, self._diff(changed) + left)
        if not changed:
            return Verdict("reported" if left else "missed", detail=left)

        repaired = run(self._folder("repaired", self.files | changed))
        outcome = "repaired safely" if is_safe else "repaired unsafely"
        if repaired.error:
            fault = f"raises {_kind(repaired.error)}"
        elif not agree(repaired.loss, eager.loss):
            fault = "changes the loss"
        elif not _same_values(repaired.seen, eager.seen):
            fault = "changes what another user of a value gets"
        elif not agree(repaired.grads, true.grads):
            fault = "leaves the gradient wrong"
        else:
            return Verdict(outcome, detail=self._diff(changed))
        repair = "a safe repair" if is_safe else "an unsafe repair"
        return Verdict(outcome, f"{repair} {fault}", f"{self._diff(changed)}{repaired.error}\n{left}")

    def _diff(self, changed):
        lines = []
        for name, text in changed.items():
            diff = difflib.unified_diff(self.files[name].splitlines(), text.splitlines(), n=0, lineterm="")
            lines += [f"--- repair of {name}", *(line for line in list(diff)[2:] if line[0] != "@")]
        return "".join(line + "\n" for line in lines)


def _kind(error):
    """An error without its numbers and values, so that like ones are counted together."""
    return re.sub(r"\{\{.*?\}\}|\d+", "_", error)[:90]


def _same_values(got, wanted):
    def kind(value):
        return "number" if isinstance(value, float | np.floating) else type(value)

    if list(map(kind, got)) != list(map(kind, wanted)):
        return False
    return agree([np.asarray(each, float) for each in got], [np.asarray(each, float) for each in wanted])
