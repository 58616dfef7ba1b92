"""The writes that the sandbox cannot take by itself: some renames, huge files and remote stores."""

from __future__ import annotations

import errno
import functools
import os
import re
import shutil
import sys
import urllib.parse
from collections.abc import Callable
from typing import Any

from . import limits
from .program import after_import

# How a write fails that the sandbox cannot keep in memory.
_OBSTRUCTIONS = (errno.EROFS, errno.EOVERFLOW, errno.ENOSPC, errno.EBUSY, errno.EXDEV)

_REMOTE = re.compile(r"(?!file:|ram:)[a-z][a-z0-9+.-]+://")
# What `tf.io.gfile` changes files with, and so checkpoints too, and the arguments that name those files.
_CHANGES = {
    "CopyFile": (1,),
    "CreateDir": (0,),
    "DeleteFile": (0,),
    "DeleteRecursively": (0,),
    "RecursivelyCreateDir": (0,),
    "RenameFile": (0, 1),
    "WritableFile": (0,),
}


def prepare() -> None:
    """To be called in the sandbox, before the program starts."""
    os.rename, os.replace = (functools.partial(_rename, each) for each in (os.rename, os.replace))
    after_import("tensorflow", _prepare_tensorflow)
    after_import("numpy", _prepare_numpy)
    after_import("sqlite3", _prepare_sqlite)


def is_obstruction(error: BaseException) -> bool:
    """Whether an error may be the sandbox's doing. TensorFlow keeps only the text of the system's errors."""
    return any(os.strerror(code) in str(error) for code in _OBSTRUCTIONS)


def _rename(original: Callable[..., None], src: Any, dst: Any, **folders: Any) -> None:
    """The sandbox splits a file system into several, and can rename no folder that was there before it."""
    try:
        original(src, dst, **folders)
    except OSError as error:
        if error.errno != errno.EXDEV or any(folder is not None for folder in folders.values()):
            raise
        if os.path.isdir(src) and not os.path.islink(src):
            if os.path.lexists(dst):
                os.rmdir(dst)
            shutil.copytree(src, dst, symlinks=True)
            shutil.rmtree(src)
        else:
            if os.path.lexists(dst):
                os.unlink(dst)
            shutil.copy2(src, dst, follow_symlinks=False)
            os.unlink(src)


def _is_huge(path: Any) -> bool:
    """Whether to open a file read-only, since to open it for update would copy all of it into memory."""
    if not isinstance(path, (str, bytes, os.PathLike)) or not os.path.isfile(path):
        return False
    system = os.statvfs(path)
    return (
        bool(system.f_flag & os.ST_RDONLY)
        or os.path.getsize(path) * limits.SHARES_OF_MEMORY > system.f_bavail * system.f_frsize
    )


def _prepare_numpy() -> None:
    memmap = sys.modules["numpy"].memmap
    original = memmap.__new__

    def new(
        kind: type, filename: Any, dtype: Any = "uint8", mode: str = "r+", *args: Any, **kwargs: Any
    ) -> Any:
        return original(
            kind, filename, dtype, "r" if mode == "r+" and _is_huge(filename) else mode, *args, **kwargs
        )

    memmap.__new__ = staticmethod(new)


def _prepare_sqlite() -> None:
    original = sys.modules["sqlite3"].connect

    def connect(database: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_huge(database):
            path = urllib.parse.quote(os.fsencode(os.path.abspath(database)))
            database, kwargs = f"file://{path}?mode=ro", {**kwargs, "uri": True}
        return original(database, *args, **kwargs)

    for module in ("sqlite3", "sqlite3.dbapi2"):
        vars(sys.modules[module])["connect"] = connect


def _prepare_tensorflow() -> None:
    functions = vars(sys.modules["tensorflow.python.lib.io._pywrap_file_io"])
    functions["RenameFile"] = functools.partial(_rename_for_tensorflow, functions["RenameFile"])
    for name, positions in _CHANGES.items():
        functions[name] = functools.partial(_only_here, functions[name], positions)


def _rename_for_tensorflow(original: Callable[..., None], source: Any, target: Any, overwrite: bool) -> None:
    try:
        original(source, target, overwrite)
    except Exception as error:
        if os.strerror(errno.EXDEV) not in str(error):
            raise
        os.replace(os.fsdecode(source), os.fsdecode(target))


def _only_here(original: Callable[..., Any], positions: tuple[int, ...], *args: Any) -> Any:
    for path in (os.fsdecode(args[position]) for position in positions):
        if _REMOTE.match(path):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)
    return original(*args)
