"""Fixtures that any test may use."""

import os
import signal

import pytest

MOST_WORKERS = 4  # Each one imports TensorFlow, and starts programs that do.
STARTUP = os.path.join(os.path.dirname(__file__), "startup")  # its `sitecustomize` says why

os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), STARTUP]))


def pytest_xdist_auto_num_workers(config):
    """Spread the whole suite over the cores. Tests chosen by path, name or mark run in one process."""
    option = config.option
    by_path = config.args_source is pytest.Config.ArgsSource.ARGS
    if by_path or option.keyword or option.markexpr or getattr(option, "lf", False):
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_WORKERS)


@pytest.fixture
def write_files(tmp_path):
    """Create files under `tmp_path` from a mapping of names to text or bytes, and return that folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path

    return write


# A shell's `&` and `nohup` leave these ignored, which the programs that the tests signal would inherit.
for _name, _handler in (("SIGINT", signal.default_int_handler), ("SIGHUP", signal.SIG_DFL)):
    if hasattr(signal, _name) and signal.getsignal(getattr(signal, _name)) == signal.SIG_IGN:
        signal.signal(getattr(signal, _name), _handler)
