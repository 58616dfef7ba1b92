"""Writing several files, all or none, so that no failure or kill loses a byte.

Both versions of each file are first saved in a backup folder. Only then is each file replaced, by a
rename where a copy can pass for the original, and in place where it cannot. The folder goes when all
are written. If a kill leaves it behind, `undo_interrupted_write` puts the originals back.
"""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import shutil
import signal
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tapefix.findings import TapefixError
from tapefix.sources.discovery import BACKUP_FOLDER, project_root
from tapefix.sources.source import Source

_MANIFEST = "files.json"
_CANNOT_RENAME = (errno.EXDEV, errno.EBUSY, errno.EACCES, errno.EPERM)


class _Write(NamedTuple):
    target: Path
    before: bytes
    after: bytes


def write_all(changes: Sequence[tuple[Source, Source]]) -> None:
    """Write each (before, after) pair, or raise `TapefixError` with every file as it was."""
    writes = _writes(changes)
    if not writes:
        return
    with _signals_held():
        backup = _new_backup(changes[0][0].path)
        with _locked(backup):
            started = 0
            try:
                _save(backup, writes)
                for index, write in enumerate(writes):
                    with _naming(write.target):
                        _check_unchanged(write)
                        started += 1
                        _put(_copy(backup, index, write.target, "after"), write.target)
            except BaseException as error:
                _undo(backup, started)
                if isinstance(error, TapefixError):
                    raise TapefixError(f"{error}; no file was changed") from None
                raise
            _discard(backup)


def undo_interrupted_write(backup: Path) -> list[Path]:
    """Put back the files that a killed write had changed, and return them. Raises `TapefixError`."""
    with _signals_held(), _naming(backup), _locked(backup):
        return _undo(backup)


def _writes(changes: Sequence[tuple[Source, Source]]) -> list[_Write]:
    """One write for each file on disk, however many names it has. Raises if any is bound to fail."""
    by_inode: dict[object, _Write] = {}
    try:
        for before, after in changes:
            write = _Write(Path(os.path.realpath(before.path)), before.to_bytes(), after.to_bytes())
            if write.before == write.after:
                continue
            with _naming(before.path):
                status = write.target.stat()
                # Root may write anything, but a file with no write bit was protected on purpose.
                if not status.st_mode & 0o222 or not os.access(write.target, os.W_OK):
                    raise TapefixError(f"cannot write {before.path}: it is read-only")
                _check_unchanged(write)
            first = by_inode.setdefault((status.st_dev, status.st_ino or write.target), write)
            if first.after != write.after:
                raise TapefixError(
                    f"{before.path} and {first.target} are one file with two different repairs"
                )
    except TapefixError as error:
        raise TapefixError(f"{error}; no file was changed") from None
    return list(by_inode.values())


def _check_unchanged(write: _Write) -> None:
    if write.target.read_bytes() != write.before:
        raise TapefixError(f"{write.target} has changed since it was read")


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TapefixError(f"cannot write {path}: {(error.strerror or str(error)).lower()}") from None


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Let Ctrl-C, `kill` and a closed terminal wait until the files agree with each other."""
    if sys.platform == "win32":
        yield
        return
    held = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


@contextlib.contextmanager
def _locked(backup: Path) -> Iterator[None]:
    """Tell a write that is under way from one that was killed: the lock dies with its process."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(backup, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TapefixError(f"another tapefix is writing in {backup.parent}; try again") from None
        except OSError:
            pass  # Some network file systems have no locks.
        yield
    finally:
        os.close(descriptor)


def _new_backup(first: Path) -> Path:
    root = project_root(first)
    backup = (root if root and os.access(root, os.W_OK) else first.parent) / BACKUP_FOLDER
    try:
        backup.mkdir(mode=0o700)
    except FileExistsError:
        raise TapefixError(f"another write is under way or was interrupted: see {backup}") from None
    except OSError as error:
        reason = (error.strerror or str(error)).lower()
        raise TapefixError(
            f"cannot make a backup in {backup.parent}: {reason}; no file was changed"
        ) from None
    return backup


def _copy(backup: Path, index: int, target: Path, version: str) -> Path:
    return backup / f"{index}-{target.name[-50:]}.{version}"


def _save(backup: Path, writes: Sequence[_Write]) -> None:
    for index, write in enumerate(writes):
        with _naming(write.target):
            _create(_copy(backup, index, write.target, "before"), write.before)
            _create(_copy(backup, index, write.target, "after"), write.after)
    with _naming(backup):
        real = os.path.realpath(backup.parent)
        files = [[os.path.relpath(write.target, real), _digest(write.after)] for write in writes]
        _create(backup / "draft", json.dumps({"folder": backup.stat().st_ino, "files": files}).encode())
        os.replace(backup / "draft", backup / _MANIFEST)
        _sync_folder(backup)
        _sync_folder(backup.parent)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _create(path: Path, data: bytes) -> None:
    with open(path, "xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    # Windows and some file systems cannot sync a folder.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _put(copy: Path, target: Path) -> None:
    if _disguise(copy, target):
        try:
            os.replace(copy, target)
        except OSError as error:
            if error.errno not in _CANNOT_RENAME:
                raise
        else:
            _sync_folder(target.parent)
            return
    data = copy.read_bytes()
    with open(target, "r+b") as file:
        # Growing first means that a full disk stops the write before any old byte is gone.
        file.write(data[file.seek(0, os.SEEK_END) :])
        file.seek(0)
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def _disguise(copy: Path, target: Path) -> bool:
    """Give a copy all that the target has besides its contents. False if that cannot be done."""
    status = target.stat()
    if sys.platform == "win32" or status.st_nlink > 1:
        return False
    try:
        os.chown(copy, status.st_uid, status.st_gid)
        wanted = {name: os.getxattr(target, name) for name in _attributes(target)}
        for name in _attributes(copy) - wanted.keys():
            os.removexattr(copy, name)
        for name, value in wanted.items():
            os.setxattr(copy, name, value)
        os.chmod(copy, stat.S_IMODE(status.st_mode))
    except OSError:
        return False
    return True


def _attributes(path: Path) -> set[str]:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return set(os.listxattr(path))
    return set()


def _undo(backup: Path, started: int = sys.maxsize) -> list[Path]:
    by_hand = f"the originals are the .before files in {backup}; take what you need and delete that folder"
    try:
        written = list(_written(backup, started))
        for original, target in written:
            _put(original, target)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise TapefixError(f"an interrupted write cannot be undone ({error}): {by_hand}") from None
    _discard(backup)
    return [target for _, target in written]


def _written(backup: Path, started: int) -> Iterator[tuple[Path, Path]]:
    """The saved original and the path of each of the first files that was written, whole or in part."""
    if not (backup / _MANIFEST).exists():
        return
    manifest = json.loads((backup / _MANIFEST).read_bytes())
    # A backup that came with a clone or an archive must not be able to name files to overwrite.
    status = backup.stat()
    if manifest["folder"] != status.st_ino or sys.platform != "win32" and status.st_uid != os.geteuid():
        raise ValueError("the backup was made somewhere else or by someone else")
    for index, (name, digest) in enumerate(manifest["files"][:started]):
        target = Path(os.path.realpath(backup.parent / name))
        original, repaired = (_copy(backup, index, target, version) for version in ("before", "after"))
        if not original.exists():
            continue  # An earlier undo has put it back.
        now, before = target.read_bytes() if target.exists() else None, original.read_bytes()
        if now == before:
            continue
        after = repaired.read_bytes() if repaired.exists() else None
        if now is not None and (_digest(now) == digest or after and _is_torn(now, before, after)):
            yield original, target
        else:
            raise ValueError(f"{target} has been edited since")


def _is_torn(now: bytes, before: bytes, after: bytes) -> bool:
    """Whether `now` is what a write in place leaves when it stops half-way."""
    return len(now) >= min(len(before), len(after)) and all(
        now[at : at + 1] in (before[at : at + 1], after[at : at + 1]) for at in range(len(now))
    )


def _discard(backup: Path) -> None:
    # The manifest goes first, since without it the rest is only litter.
    (backup / _MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(backup, ignore_errors=True)
