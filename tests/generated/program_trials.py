"""Give a random program to tapefix, and let TensorFlow judge what comes back."""

import difflib
import functools
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import oracle
from oracle import agree
from program_recipes import simpler
from program_text import has_cut, program, reference

import tapefix

run = functools.partial(oracle.run, seed_tensorflow=False)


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
            is_safe = safe.changes and _is_whole(safe)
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

        outcome = (
            "repaired safely"
            if is_safe
            else "repaired unsafely" if _is_whole(repairs) else "repaired in part"
        )
        for kind, each in {"a safe": safe, **({} if is_safe else {"an unsafe": repairs})}.items():
            texts = {after.path.name: after.text for _, after in each.changes}
            fault, error = (
                self._fault(kind, texts, eager, true if _is_whole(each) else None) if texts else ("", "")
            )
            if fault:
                return Verdict(outcome, f"{kind} repair {fault}", f"{self._diff(texts)}{error}\n{left}")
        return Verdict(outcome, detail=self._diff(changed))

    def _fault(self, name, texts, eager, true):
        """What is wrong with a repair, and its error. With no `true`, any finite gradient will do."""
        repaired = run(self._folder(name, self.files | texts))
        if repaired.error:
            return f"raises {_kind(repaired.error)}", repaired.error
        if not agree(repaired.loss, eager.loss):
            return "changes the loss", ""
        if not _same_values(repaired.seen, eager.seen):
            return "changes what another user of a value gets", ""
        finite = all(each is None or np.isfinite(each).all() for each in repaired.grads)
        return (
            "" if (agree(repaired.grads, true.grads) if true else finite) else "leaves the gradient wrong"
        ), ""

    def _diff(self, changed):
        lines = []
        for name, text in changed.items():
            diff = difflib.unified_diff(self.files[name].splitlines(), text.splitlines(), n=0, lineterm="")
            lines += [f"--- repair of {name}", *(line for line in list(diff)[2:] if line[0] != "@")]
        return "".join(line + "\n" for line in lines)


def _is_whole(repairs):
    """While a partial gradient is reported, the true one is not promised."""
    return all(each.code != "partial-gradient" for each in repairs.report.findings)


def _kind(error):
    """An error without its numbers and values, so that like ones are counted together."""
    return re.sub(r"\{\{.*?\}\}|\d+", "_", error)[:90]


def _same_values(got, wanted):
    def kind(value):
        return "number" if isinstance(value, float | np.floating) else type(value)

    if list(map(kind, got)) != list(map(kind, wanted)):
        return False
    return agree([np.asarray(each, float) for each in got], [np.asarray(each, float) for each in wanted])
