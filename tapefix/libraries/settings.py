"""The switches that a project throws somewhere, whether or not the interpreter comes by that place."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from pathlib import Path

from tapefix.project import Module, Project
from tapefix.project.caching import while_alive

_EAGER = ("run_functions_eagerly", "experimental_run_functions_eagerly")
_FLOATS = ("set_floatx", "set_global_policy", "set_dtype_policy")


def _is_other(code: ast.expr, default: object) -> bool:
    return not (isinstance(code, ast.Constant) and code.value == default)


def _changes(module: Module, setters: Collection[str], default: object) -> bool:
    """Whether a module calls one of some functions with anything but the default."""
    calls = module.calls(*setters)
    given = (code for call in calls for code in (*call.args, *(each.value for each in call.keywords)))
    return any(_is_other(code, default) for code in given)


@while_alive
def _stops_tracing(module: Module) -> bool:
    return _changes(module, _EAGER, False)


def stopping_tracing(project: Project, near: Path) -> Iterator[Path]:
    """The neighbours of a file that may have every `tf.function` run eagerly."""
    return (module.path for module in project.modules_mentioning(_EAGER[0], near) if _stops_tracing(module))


def runs_eagerly(project: Project, script: Path) -> bool:
    """Whether a script, or anything that it imports, may have every `tf.function` run eagerly."""
    return any(
        path.stem == "__init__" or script in project.imports.users(path)
        for path in stopping_tracing(project, script)
    )


def keras_traces(project: Project, near: Path) -> bool:
    """Whether a Keras object is traced when nothing was seen to call it.

    It is, unless the project turns that off, or trains by loops of its own and never by `compile`.
    """
    for module in project.modules_mentioning("run_eagerly", near):
        if any(_is_other(code, False) for code in module.keywords("run_eagerly")) or module.sets(
            "run_eagerly"
        ):
            return False
    if any(stopping_tracing(project, near)):
        return False
    if any(any(compilations(module)) for module in project.modules_mentioning(".compile(", near)):
        return True
    words = project.spellings("GradientTape", near)
    modules = (each for word in words for each in project.modules_mentioning(word, near))
    return not any(each.uses(*each.spellings("GradientTape")) for each in modules)


def compilations(module: Module) -> Iterator[ast.Call]:
    """A module's calls of a method `compile`, which a model has."""
    for call in module.calls("compile"):
        if isinstance(call.func, ast.Attribute) and module.imported(call.func.value) not in ("re", "torch"):
            yield call


def changes_floats(project: Project, homes: Collection[Path], run: Collection[Path]) -> bool:
    """Whether code that was run, or that stands beside or above some files, changes Keras's float type."""
    folders = {folder for path in homes for folder in path.parents}
    nearest = {path.parent: path for path in homes}.values()
    project.asked.update(_FLOATS)
    paths = {path for word in _FLOATS for home in nearest for path in project.mentioning(word, home)}
    near = (path for path in sorted(paths) if path in run or path.parent in folders)
    modules = (project.module(path) for path in near if not all(project.runs_apart(path, h) for h in homes))
    return any(module is not None and _changes(module, _FLOATS, "float32") for module in modules)
