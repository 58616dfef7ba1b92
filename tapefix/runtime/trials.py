"""The two runs of `verify`: each in a fresh sandbox, with the same input, and over at once on Ctrl-C."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tapefix import limits
from tapefix.findings import TapefixError
from tapefix.runtime import sandbox
from tapefix.runtime.launch import Ending, Program, ending_of, is_running, open_log, probe_command, start
from tapefix.runtime.probe.handover import Reader
from tapefix.runtime.progress import Progress
from tapefix.runtime.streams import Input, Output

# No sandbox holds back what these would send. Without an address, MLflow logs to the current folder.
_TRACKERS_OFF = {
    "CLEARML_OFFLINE_MODE": "1",
    "COMET_AUTO_LOG_DISABLE": "1",
    "COMET_START_ONLINE": "0",
    "DVC_STUDIO_OFFLINE": "true",
    "MLFLOW_TRACKING_URI": "",
    "NEPTUNE_MODE": "offline",
    "WANDB_MODE": "disabled",
}
_ON_THE_SERVER = ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID", "MLFLOW_REGISTRY_URI")
_INTERRUPTIONS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class Trials:
    """What the two runs have in common."""

    program: Program
    seed: int = 0
    show_output: bool = False
    sandboxed: bool = True
    _input: Input = field(default_factory=Input)

    def run(self, title: str, settings: Mapping[str, object]) -> Ending:
        """Raises `KeyboardInterrupt` if the run is interrupted, and `TapefixError` if it is of no use."""
        progress = Progress(title, shares_stream=self.show_output)
        job = {**settings, "seed": self.seed, "sandboxed": self.sandboxed}
        with contextlib.closing(open_log(self.program, job)) as log:
            try:
                status, last_error = self._follow(log, progress)
            except KeyboardInterrupt:
                progress.end("interrupted")
                raise
            progress.clear()
            if self.sandboxed and status == sandbox.REFUSED and not log.results:
                raise sandbox.refusal(last_error)
            ending = ending_of(
                self.program, 128 - status if 128 < status < 128 + signal.NSIG else status, log
            )
        if -ending.status in _INTERRUPTIONS:
            progress.end("interrupted")
            raise KeyboardInterrupt
        if problem := ending.results.get("problem"):
            raise TapefixError(problem)
        if self.sandboxed and ending.results.get("obstructed"):
            raise TapefixError(
                f"the sandbox could not take one of the program's writes, so it {ending.failure}. "
                "Nothing was changed, and nothing is confirmed."
            )
        progress.end("failed" if ending.failure else "done")
        return ending

    def _follow(self, log: Reader, progress: Progress) -> tuple[int, str]:
        """The exit status, and the last line on stderr."""
        command = probe_command(self.program, log)
        if self.sandboxed:
            command = sandbox.sandboxed(command, self._places())
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"env": self._environment(), "pass_fds": log.descriptors, "start_new_session": True}
        process = start(command, bufsize=0, **pipes, **options)
        outputs: list[Output] = []
        try:
            assert process.stdin and process.stdout and process.stderr
            self._input.feed(process.stdin)
            outputs = [
                Output(pipe, stream if self.show_output else None)
                for pipe, stream in ((process.stdout, sys.stdout), (process.stderr, sys.stderr))
            ]
            while is_running(process):
                log.update()
                if log.results.get("refusal") == "":  # the program has started
                    progress.show(len(log.results.get("measurements", ())), log.results.get("question"))
        finally:
            _kill(process)
            last_lines = [output.last_line() for output in outputs]
        log.update()
        return process.returncode, last_lines[-1]

    def _places(self) -> list[str]:
        home = [] if self.program.is_module else [str(self.program.anchor.parent)]
        paths = (each.rpartition("=")[2] for each in self.program.arguments[: limits.SANDBOX_PLACES])
        return [os.getcwd(), *home, *(each[: limits.PLACE_CHARACTERS] for each in paths)]

    def _environment(self) -> dict[str, str]:
        return {
            **{name: value for name, value in os.environ.items() if name not in _ON_THE_SERVER},
            **_TRACKERS_OFF,
            "MPLBACKEND": "agg",  # or `plt.show()` would wait for its window to be closed
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": str(self.seed),
            "PYTHONUNBUFFERED": "1",
        }


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With no chance to save a half-trained model, and with the processes that it has started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Have a request to end raise `KeyboardInterrupt`, even in a background job that ignores Ctrl-C."""
    numbers = list(_INTERRUPTIONS)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    with contextlib.ExitStack() as undo:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            undo.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield
