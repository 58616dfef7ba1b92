"""Decides which tapes are watched and for how long, and collects their records."""

from __future__ import annotations

import collections
import json
import math
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from . import limits
from .crashes import describe_crash
from .gradients import GradientCall
from .graph import Recording, tick
from .makers import serial
from .patches import Patches, Unhookable, internal
from .recorder import Recorder
from .records import Record, record
from .stacks import capture, learn_source_map, package_of, user_frames

_ACTIVE = "_tapefix_observer"


class Observer:
    """Watches the first `calls` uses of each tape.

    `changed` is called whenever `results()` has news. `sated` is called when a tape has been watched enough
    and no other has turned up since.
    """

    def __init__(
        self, calls: int, changed: Callable[[], None] = lambda: None, sated: Callable[[], None] = lambda: None
    ) -> None:
        self._calls = calls
        self._changed = changed
        self._sated = sated
        self._patches = Patches()
        self._recorder: Recorder | None = None
        self._uses: collections.Counter[object] = collections.Counter()
        self._progress = 0
        self._progress_at: dict[object, int] = {}
        self._open: set[Recording] = set()
        self._awake_since = 0
        self._idle = 0
        self._traced = False
        self._tapes: set[object] = set()
        self._records: list[tuple[str, Record]] = []
        self._recorded: set[int] = set()
        self._crash: dict[str, Any] | None = None
        self._gradients = 0
        self._unexplained: set[object] = set()
        self._trained: set[int] = set()
        self._problem = ""
        self._outer: Observer | None = None

    @property
    def recorder(self) -> Recorder:
        """The recorder of an observer that has started."""
        assert self._recorder is not None
        return self._recorder

    def start(self) -> None:
        """Hook into TensorFlow, which must be importable. A failure ends up in `results()`."""
        try:
            # Hooks do not nest, so an observer that is running already waits until this one has stopped.
            tapes = internal("eager.backprop:GradientTape")
            if outer := vars(tapes).get(_ACTIVE):
                outer._unhook()
                self._outer = outer
            self._patches.mark(tapes, _ACTIVE, self)
            self._open.clear()
            self._recorder = Recorder(self.fail, self._on_idle)
            wrap = self._patches.wrap
            wrap("autograph.impl.api:_convert_actual", self._around_autograph)
            wrap("eager.backprop:GradientTape._push_tape", self._around_push)
            wrap("eager.backprop:GradientTape._pop_tape", self._around_pop)
            wrap("eager.backprop:GradientTape.watch", self._around_watch)
            for method in ("gradient", "jacobian", "batch_jacobian"):
                wrap(f"eager.backprop:GradientTape.{method}", self._around_gradient)
            self.install(self._patches)
            self._recorder.wake()
        except Exception as error:
            self.fail(error)

    def stop(self) -> None:
        """Take every hook off."""
        self._unhook()
        outer, self._outer = self._outer, None
        if outer is not None:
            outer.start()

    def finish(self) -> None:
        """Called when the program has ended."""

    def fail(self, error: Exception) -> None:
        """Give up observing, and leave the program to run on."""
        self.stop()
        if not self._problem:
            version = getattr(sys.modules.get("tensorflow"), "__version__", "?")
            reason = str(error) if isinstance(error, Unhookable) else f"{type(error).__name__}: {error}"
            self._problem = f"cannot observe TensorFlow {version}: {' '.join(reason.split())}"
            self._changed()

    def crashed(self, error: BaseException) -> None:
        """Take note of the exception that ends the program."""
        try:
            self._crash = describe_crash(error) if self._recorder is not None else None
        except Exception as failure:
            self.fail(failure)

    def results(self) -> dict[str, Any]:
        """What has been observed, as JSON values. Each record is given only once, under a key of its own.

        `gradients` counts the calls examined, `trained` has the variables that they gave a gradient, and
        `problem` says why observation ended early, if it did.
        """
        records, self._records = self._records, []
        return {
            **dict(records),
            "exception": self._crash,
            "tapes": len(self._tapes),
            "gradients": self._gradients,
            "trained": sorted(self._trained),
            "problem": self._problem,
        }

    def install(self, patches: Patches) -> None:
        """Called to add hooks that stay on until the observer stops."""

    def wants(self, site: object) -> bool:
        """Whether to watch the tape that is being opened."""
        return self._uses[site] <= self._calls

    def entered(self, tape: Any) -> None:
        """Called as any tape of the program's starts to record, whether it is watched or not."""

    def pushed(self, tape: Any) -> None:
        """Called whenever a tape starts or resumes recording."""

    def popped(self, tape: Any) -> None:
        """Called whenever a tape pauses or ends."""

    def differentiated(self, call: GradientCall) -> None:
        """Called after any tape has given a gradient."""

    def examined(self, call: GradientCall, recording: Recording, written: Record | None) -> None:
        """Called after a watched tape was differentiated."""

    def _unhook(self) -> None:
        if self._recorder is not None:
            self._recorder.sleep()
        self._patches.undo()

    def _around_autograph(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        converted = original(*args, **kwargs)
        try:
            learn_source_map(converted.ag_source_map)
        except Exception as error:
            self.fail(error)
        return converted

    def _around_push(self, original: Any, tape: Any) -> None:
        fresh = getattr(tape, "_tape", None) is None
        original(tape)
        if fresh:
            vars(tape).pop(self.recorder.key, None)
            self.recorder.guarded(self._begin, tape, sys._getframe(2))
        if recording := vars(tape).get(self.recorder.key):
            if recording.pauses and recording.pauses[-1][1] == math.inf:
                recording.pauses[-1] = recording.pauses[-1][0], tick()
            self.recorder.thread.tapes += (recording,)
            self._open.add(recording)
        self.pushed(tape)

    def _around_pop(self, original: Any, tape: Any) -> None:
        original(tape)
        self.popped(tape)
        if recording := vars(tape).get(self.recorder.key):
            thread = self.recorder.thread
            thread.tapes = tuple(other for other in thread.tapes if other is not recording)
            if sys._getframe(2).f_code.co_name == "stop_recording":
                recording.pauses.append((tick(), math.inf))
            else:
                self._open.discard(recording)

    def _begin(self, tape: Any, frame: FrameType) -> None:
        opener = frame
        while opener.f_back and opener.f_globals.get("__name__", "").endswith(
            ("backprop", "autograph.impl.api")
        ):
            opener = opener.f_back
        owner = package_of(opener.f_code.co_filename)
        if owner == "tensorflow" and opener.f_code.co_name != "compute_gradients":
            return  # its own tapes, as in `recompute_grad`, expect None
        self.entered(tape)
        frames = user_frames(frame)
        site = tuple((each.f_code.co_filename, each.f_code.co_firstlineno, each.f_lasti) for each in frames)
        self._uses[site] += 1
        if not frames or not self.wants(site):
            if not self._open:
                if self._progress_at.get(site) == self._progress:
                    self._sated()
                if self.recorder.awake and not self._unexplained:
                    self.recorder.sleep()
            self._progress_at[site] = self._progress
            return
        late = not self.recorder.awake
        if late:
            self._awake_since = tick()
        self.recorder.wake()
        self.recorder.host.renew()
        self._idle = 0
        self._progress += 1
        self._progress_at[site] = self._progress
        self._traced |= not internal("eager.context:executing_eagerly")()
        self._tapes.add(site[0])
        vars(tape)[self.recorder.key] = Recording(capture(frame), late=late, owner=owner)
        self._changed()

    def _on_idle(self, operations: int, graph: Any) -> None:
        if self._open:
            return
        self._idle += operations
        # A traced tape is never opened again, so its uses are the calls of the function that holds it.
        if graph is not None and self._traced and internal("eager.context:executing_eagerly")():
            self._uses[id(graph), self._progress] += 1
            if self._uses[id(graph), self._progress] >= self._calls:
                self._sated()
                self._idle = max(self._idle, 0 if self._unexplained else limits.IDLE_OPERATIONS)
        if self._idle >= limits.IDLE_OPERATIONS:
            self._unexplained.clear()
            self.recorder.sleep()

    def _around_watch(self, original: Any, tape: Any, tensor: Any) -> Any:
        if recording := vars(tape).get(self.recorder.key):
            self.recorder.guarded(self._watch, recording, tensor, sys._getframe(2))
        return original(tape, tensor)

    def _watch(self, recording: Recording, nest: Any, frame: FrameType) -> None:
        for node in filter(None, map(self.recorder.root, internal("util.nest:flatten")(nest))):
            node.carries = True
            recording.watched.setdefault(node, (tick(), capture(frame)))

    def _around_gradient(self, original: Any, tape: Any, *args: Any, **kwargs: Any) -> Any:
        thread = self.recorder.thread
        if thread.busy:
            return original(tape, *args, **kwargs)
        call = GradientCall(self.recorder, tape, original.__name__, args, kwargs, sys._getframe(1))
        awake = self.recorder.awake
        thread.busy = True  # the backward pass is summed up as one step
        try:
            call.result = original(tape, *args, **kwargs)
        except Exception as error:
            call.raised = error
            raise
        finally:
            thread.busy = False
            if call.finished:
                self.differentiated(call)
            if awake and (call.raised or call.finished):
                self.recorder.guarded(self._examine, call, vars(tape).get(self.recorder.key))
        return call.result

    def _examine(self, call: GradientCall, recording: Recording | None) -> None:
        if not call.read():
            return
        site = call.stack.frames[:1]
        if recording is None or recording.opened < self._awake_since:
            return
        self._uses[site, recording.opened] += 1
        if self._uses[site, recording.opened] > self._calls:
            return
        self._idle = 0
        written, handle_of = record(call, recording), self.recorder.handle_of
        for source in call.sources:
            if source.answer != "none" and (handle := handle_of(source.value)) is not None:
                self._trained.add(serial(handle))
                source.node.facts["asked"] = source.name
        if not recording.late:
            self._unexplained.discard(site)
        elif any(source.answer == "none" for source in call.sources):
            self._unexplained.add(site)  # the cause may lie just before the block, so see its next use whole
        if written and (digest := hash(json.dumps(written))) not in self._recorded:
            self._recorded.add(digest)
            self._records.append((f"record {len(self._recorded)}", written))
        self._gradients += 1
        self._changed()
        self.examined(call, recording, written)
