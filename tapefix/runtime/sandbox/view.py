"""Builds a second root in which everything can be read where it lies, and is written to memory.

The view is made of overlays, of memory and of read-only mounts, and of nothing else. So whatever goes wrong
in building it can make a write fail, but cannot let one through.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import shutil
import stat

from .linux import RESTRICTIONS, Mount, mount, mount_points

# A mount on top of the root hides nothing from a process that is in the root already, and lies here.
_MEMORY = "/.."
_ROOT = _MEMORY + "/root"
# What may be copied in advance, where an overlay cannot do it on demand. It costs memory and time to start.
_BYTES_OF_ONE, _BYTES_OF_ALL, _ENTRIES_OF_ONE = 16 << 20, 128 << 20, 1_000


class View:
    """`places` are where the program is likely to write, and `foreign` is from `foreign_paths`."""

    def __init__(self, places: list[str], foreign: list[str]) -> None:
        self._places = places
        self._foreign = foreign
        self._points = sorted(mount_points())
        self._layers = itertools.count()
        self._allowance = _BYTES_OF_ALL
        self._options = ""

    def build(self) -> str:
        """Mount the view in this process's own namespace, and return its root."""
        mount("none", "/", flags=Mount.RECURSIVE | Mount.PRIVATE)
        mount("tmpfs", "/", "tmpfs", options="mode=755")
        if os.path.samefile(_MEMORY, "/"):
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP), "mount tmpfs")
        self._choose_options()
        os.mkdir(_ROOT)
        mount(_ROOT, _ROOT, flags=Mount.BIND)
        self._mirror("/")
        return _ROOT

    def _choose_options(self) -> None:
        """Raises if there are no overlays at all."""
        lower, target = (f"{_MEMORY}/{name}" for name in ("lower", "trial"))
        os.mkdir(lower)
        os.mkdir(target)
        try:
            os.setxattr(lower, "trusted.tapefix", b"")
            self._options = ",redirect_dir=on"
        except OSError:
            self._options = ",userxattr"
        self._overlay(lower, target)

    def _mirror(self, path: str) -> None:
        """Make a path of the real root appear in the view, where its folder is already."""
        target = _ROOT + path
        try:
            status = os.lstat(path)
        except OSError:
            return  # the program could not reach it either
        if stat.S_ISDIR(status.st_mode):
            os.makedirs(target, exist_ok=True)
            self._mirror_folder(path, target)
        elif path == "/dev/ptmx":
            os.symlink("pts/ptmx", target)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(path), target)
        elif stat.S_ISCHR(status.st_mode) or (stat.S_ISREG(status.st_mode) and not self._copy(path, target)):
            if not os.path.lexists(target):
                os.mknod(target)
            self._bind_read_only(path)

    def _mirror_folder(self, path: str, target: str) -> None:
        below = self._points_below(path)
        if path == "/sys":
            self._bind_read_only(path)
        elif path == "/proc":
            # A container that masks parts of the real one refuses a new one. It holds no files either way.
            try:
                mount("proc", target, "proc", RESTRICTIONS)
            except PermissionError:
                mount(path, target, flags=Mount.BIND | Mount.RECURSIVE)
        elif path == "/dev/pts":
            mount("devpts", target, "devpts", options="newinstance,ptmxmode=666")
        elif path == "/dev" or (_is_in(path, "/dev") and path not in self._points and path != "/dev/shm"):
            if path == "/dev":
                mount("tmpfs", target, "tmpfs")
            self._rebuild(path)  # no device works through an overlay
        else:
            try:
                self._overlay(path, target)
            except OSError:
                # A user namespace may not look under a mount, so it gets no overlay of a folder with one.
                self._rebuild(path) if below else self._bind_read_only(path)
                return
            for point in filter(_is_reachable, below):
                if not any(_is_in(point, other) for other in below if other != point):
                    self._mirror(point)

    def _points_below(self, path: str) -> list[str]:
        return [point for point in self._points if point != path and _is_in(point, path)]

    def _overlay(self, path: str, target: str) -> None:
        upper, work = (f"{_MEMORY}/{next(self._layers)}" for _ in range(2))
        os.mkdir(work)
        _make_like(path, upper)
        if not self._points_below(path):
            for foreign in self._foreign:
                if _is_in(foreign, path):
                    self._copy_up(path, upper, os.path.relpath(foreign, path))
        lower = os.open(path, os.O_PATH)  # its name may hold a comma or a colon
        try:
            options = f"lowerdir=/proc/self/fd/{lower},upperdir={upper},workdir={work}{self._options}"
            mount("overlay", target, "overlay", Mount.NO_DEVICES, options)
        finally:
            os.close(lower)

    def _copy_up(self, lower: str, upper: str, relative: str) -> None:
        for name in relative.split("/"):
            lower, upper = os.path.join(lower, name), os.path.join(upper, name)
            if os.path.islink(lower) or os.path.isdir(upper):
                continue
            with contextlib.suppress(OSError):
                _make_like(lower, upper) if os.path.isdir(lower) else self._copy(lower, upper)

    def _rebuild(self, folder: str) -> None:
        """Make a folder in memory, with each of its entries mirrored apart."""
        known = [*self._points, *self._places]  # for a folder that may be entered but not listed
        names = {os.path.relpath(path, folder).split("/")[0] for path in known if _is_in(path, folder)}
        with contextlib.suppress(OSError):
            names.update(os.listdir(folder))
        _make_like(folder, _ROOT + folder)
        in_project = any(_is_in(folder, place) for place in self._places if place != "/")
        for name in sorted(names - {"."}):
            path = os.path.join(folder, name)
            # The program could neither remove nor rename a folder that is a mount.
            if not (in_project and self._copy_tree(path)):
                self._mirror(path)

    def _copy(self, path: str, target: str) -> bool:
        """Copy a file if it is small and the program may change it."""
        status = os.lstat(path)
        changeable = stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK | os.W_OK)
        if not changeable or not self._afford(status.st_size):
            return False
        shutil.copy2(path, target)
        return True

    def _copy_tree(self, path: str) -> bool:
        """Copy a folder if it is small, and holds only what can be copied."""
        if os.path.islink(path) or not os.path.isdir(path) or any(_is_in(p, path) for p in self._points):
            return False
        size, pending = 0, [path]
        try:
            for _ in range(_ENTRIES_OF_ONE):
                entry = pending.pop()
                status = os.lstat(entry)
                size += status.st_size
                if stat.S_ISDIR(status.st_mode):
                    pending += [os.path.join(entry, name) for name in os.listdir(entry)]
                elif not stat.S_ISLNK(status.st_mode) and not (
                    os.path.isfile(entry) and os.access(entry, os.R_OK)
                ):
                    return False
                if not pending:
                    break
        except OSError:
            return False
        if pending or not self._afford(size):
            return False
        shutil.copytree(path, _ROOT + path, symlinks=True, dirs_exist_ok=True)
        return True

    def _afford(self, size: int) -> bool:
        affordable = size <= min(_BYTES_OF_ONE, self._allowance)
        self._allowance -= size * affordable
        return affordable

    def _bind_read_only(self, path: str) -> None:
        mount(path, _ROOT + path, flags=Mount.BIND | Mount.RECURSIVE)
        for point in (path, *filter(_is_reachable, self._points_below(path))):
            flags = os.statvfs(_ROOT + point).f_flag
            if not flags & os.ST_RDONLY:
                again = Mount.AGAIN | Mount.BIND | Mount.READ_ONLY | (flags & RESTRICTIONS)
                mount(point, _ROOT + point, flags=again)


def _is_in(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _is_reachable(point: str) -> bool:
    """A mount that another hides may now lie behind a link, and so outside the view."""
    return os.path.exists(point) and os.path.realpath(point) == point


def _make_like(folder: str, target: str) -> None:
    status = os.stat(folder)
    os.makedirs(target, exist_ok=True)
    with contextlib.suppress(OSError):  # only root can
        os.chown(target, status.st_uid, status.st_gid)
    os.chmod(target, stat.S_IMODE(status.st_mode))
