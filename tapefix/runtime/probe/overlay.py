"""Has Python run other text in place of some files, and tell when marked rows are reached."""

from __future__ import annotations

import ast
import builtins
import io
import linecache
import os
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any

from .syntax import suites_on

_REACHED = "__tapefix_reached__"


def install(texts: dict[str, str], marks: list[tuple[str, int]], reached: Callable[[int], None]) -> None:
    """Lay `texts` over the files of those paths. `reached` gets the index of each mark that runs."""
    texts = {os.path.realpath(path): text for path, text in texts.items()}
    marks = [(os.path.realpath(path), row) for path, row in marks]
    special = {*texts, *(path for path, _ in marks)}
    loaders: Any = SourceFileLoader
    compile_file, load_code, read_lines = loaders.source_to_code, loaders.get_code, linecache.updatecache

    def source_to_code(loader: Any, data: Any, path: str, *args: Any, **kwargs: Any) -> Any:
        real = os.path.realpath(path)
        if real not in special:
            return compile_file(loader, data, path, *args, **kwargs)
        tree = ast.parse(texts.get(real, data), path)
        for index, (file, row) in enumerate(marks):
            if file == real:
                _mark(tree, row, index)
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)

    def get_code(loader: Any, name: str) -> Any:
        # Cached bytecode must neither hide the overlay nor keep it for later runs.
        if os.path.realpath(loader.path) in special:
            return source_to_code(loader, loader.get_data(loader.path), loader.path)
        return load_code(loader, name)

    def updatecache(path: str, module_globals: Any = None) -> list[str]:
        # AutoGraph translates a function from its source, which it gets from here.
        text = texts.get(os.path.realpath(path))
        if text is None:
            return read_lines(path, module_globals)
        lines = io.StringIO(text.rstrip("\r\n") + "\n", newline=None).readlines()
        linecache.cache[path] = len(text), None, lines, path
        return lines

    loaders.source_to_code, loaders.get_code = source_to_code, get_code
    vars(linecache)["updatecache"] = updatecache
    vars(builtins)[_REACHED] = reached


def _mark(tree: ast.Module, row: int, index: int) -> None:
    """Put a call before the innermost statement on a row."""
    for suite, position in suites_on(tree, row)[-1:]:
        call = ast.Expr(ast.Call(ast.Name(_REACHED, ast.Load()), [ast.Constant(index)], []))
        suite.insert(position, ast.copy_location(call, suite[position]))
