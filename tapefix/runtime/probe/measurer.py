"""Measures the gradient calls that a schedule picks, for `verify`, and keeps the two runs alike."""

from __future__ import annotations

import collections
import functools
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

from . import limits
from .examiner import Examiner
from .measurement import Call, Measurement
from .patches import Patches
from .places import place_of
from .replay import Replay, Replayed
from .schedule import Opening, Plan, Schedule, Site
from .stacks import capture, package_of
from .syntax import module_at, suites_on
from .untraced import Untraced, is_eager, is_recording

_USE = "_tapefix_use"


@dataclass
class _Use:
    """How things stood when a tape was opened: `tapes` and `calls` count those before it."""

    opening: Opening
    tapes: int
    calls: int
    replay: Replay | None = None


class _Local(threading.local):
    busy = False  # in a gradient call, whose own tapes and calls are not the program's
    expected = False


class Measurer:
    """Under a `Plan` it also records graphs, and in the end takes finite differences and traces functions.

    Those two come last, so that nothing they do can set the two runs apart.
    """

    def __init__(self, schedule: Schedule, seed: int, changed: Callable[[], None], done: Callable[[], None]):
        self._examiner = Examiner(self._wants, done)
        self._schedule, self._seed, self._save, self._done = schedule, seed, changed, done
        self._patches = Patches()
        self._local = _Local()
        self._measurements: list[Measurement] = []
        self._postponed: list[Callable[[], None]] = []
        self._openings: collections.Counter[Site | None] = collections.Counter()
        self._snapshots: collections.Counter[object] = collections.Counter()
        self._opened = 0
        self._held_at: dict[Site, int] = {}
        self._were_held: list[bool] = []
        self._to_replay: list[bool] | None = None  # whether each call before a replay's last was held
        self._influenced = False
        self._finishing = False
        self._untraceable = ""

    def start(self) -> None:
        sys.modules["tensorflow"].random.set_seed(self._seed)
        wrap = self._patches.wrap
        try:
            # A tape is seen to open before the observer hears of it, and a result after it has.
            wrap("eager.backprop:GradientTape._push_tape", self._on_push)
            if isinstance(self._schedule, Plan):
                self._examiner.start()
            else:
                wrap("eager.backprop:GradientTape.watch", _watch_keras_variables)
            for method in ("gradient", "jacobian", "batch_jacobian"):
                wrap(f"eager.backprop:GradientTape.{method}", functools.partial(self._on_gradient, method))
            self._untraced = Untraced(self._patches)
        except Exception as error:
            self._examiner.fail(error)

    def stop(self) -> None:
        """In a forked process, which is not measured."""
        self._examiner.stop()
        self._finishing = True

    def results(self) -> dict[str, object]:
        """`untraceable` is what a `tf.function` raised."""
        problem = self._examiner.results()["problem"]
        return {"problem": problem, "measurements": self._measurements, "untraceable": self._untraceable}

    def crashed(self, error: BaseException) -> None:
        """What ends the program is reported, not explained."""

    def finish(self) -> None:
        if self._finishing or not isinstance(self._schedule, Plan):
            return
        self._finishing = True
        # A new thread is outside the tapes and the distribution scopes that the program is stopped in.
        thread = threading.Thread(target=self._replay_and_trace)
        thread.start()
        thread.join()

    def _replay_and_trace(self) -> None:
        try:
            for action in self._postponed:
                action()
            self._to_replay = None
            self._untraceable = self._untraced.trace()
        except Exception as error:
            self._examiner.fail(error)
        self._save()

    def _wants(self) -> bool:
        return self._to_replay is None and (self._finishing or self._local.expected)

    def _on_push(self, original: Any, tape: Any) -> None:
        fresh = getattr(tape, "_tape", None) is None
        original(tape)
        if self._local.busy or not is_eager():
            return
        if self._to_replay is not None:
            self._seed_tape()  # a replay may use a tape again that is not fresh
        elif fresh and not self._finishing:
            self._begin(tape, _opener(sys._getframe()))

    def _begin(self, tape: Any, opener: FrameType) -> None:
        site = _site_of(opener)
        use = _Use(self._schedule.open(), self._opened, len(self._were_held))
        vars(tape)[_USE] = use
        self._openings[site] += 1
        if self._openings[site] <= 2 * limits.AWAITED_CALLS:  # seeding empties TensorFlow's cache of kernels
            self._seed_tape()
        expected = self._schedule.expected() if isinstance(self._schedule, Plan) else []
        line = site, opener.f_code, opener.f_lineno, max((each["first_turn"] for each in expected), default=0)
        self._snapshots[line] += bool(expected)
        self._local.expected = bool(expected) and self._snapshots[line] <= limits.REPLAYS
        if self._local.expected:
            use.replay = Replay(opener)

    def _seed_tape(self) -> None:
        """A seed is the only state of TensorFlow's generators that a replay can restore."""
        sys.modules["tensorflow"].random.set_seed(self._seed + self._opened)
        self._opened += 1

    def _on_gradient(self, method: str, original: Any, tape: Any, *args: Any, **kwargs: Any) -> Any:
        if self._local.busy:
            return original(tape, *args, **kwargs)
        call, caller = Call(method, args, kwargs), sys._getframe()
        if self._to_replay == [] and is_eager():
            raise Replayed(call.target)
        self._local.busy = True
        self._examiner.take()
        try:
            call.result = original(tape, *args, **kwargs)
        except Exception as error:
            call.raised = error
        finally:
            self._local.busy = False
        held = False
        if not is_eager():
            self._on_traced(call, _site_of(caller))
        elif self._to_replay:
            held = self._to_replay.pop(0)
        elif not self._finishing:
            try:
                held = self._count(call, vars(tape).get(_USE), caller)
            except Exception as error:
                self._examiner.fail(error)
            self._were_held.append(held)
        if held:
            tensorflow = sys.modules["tensorflow"]
            return tensorflow.nest.map_structure(tensorflow.zeros_like, call.nest)
        if call.raised:
            raise call.raised
        return call.result

    def _count(self, call: Call, use: _Use | None, caller: FrameType) -> bool:
        """Measure a call if it is due, and say whether the program must get zeros for it."""
        site = _site_of(caller)
        if use is None or site is None:
            return False
        if appointment := self._schedule.call(site, use.opening):
            measurement = call.measure(appointment, self._seed)
            measurement["record"], measurement["detached"] = self._examiner.take()
            measurement["influenced"], measurement["traced"] = self._influenced, self._untraced.keep_running()
            self._measurements.append(measurement)
            self._held_at.setdefault(site, 0)
            if use.replay:
                self._postpone(call, measurement, use, use.replay.until(caller, call.sources))
            self._save()
        if self._schedule.complete:
            self.finish()
            self._done()
        if site not in self._held_at:
            return False
        # Until all is measured the weights must stay the same in both runs, so neither may train.
        self._held_at[site] += 1
        for_weights = call.method == "gradient" and all(hasattr(each, "assign") for each in call.sources)
        held = for_weights and not is_recording() and self._held_at[site] <= limits.HELD_CALLS
        self._influenced |= not held
        return held

    def _postpone(self, call: Call, measurement: Measurement, use: _Use, replay: Replay) -> None:
        earlier = self._were_held[use.calls :]

        def rewind() -> None:
            self._opened, self._to_replay = use.tapes, list(earlier)

        self._postponed.append(lambda: call.add_differences(measurement, replay, self._seed, rewind))

    def _on_traced(self, call: Call, site: Site | None) -> None:
        """A gradient that flows eagerly may still be lost in a graph."""
        at_site = [each for each in self._measurements if Site(*each["appointment"]["site"]) == site]
        none = sum(gradient is None for gradient in call.gradients)
        if self._finishing and at_site and none > max(each["none"] for each in at_site):
            at_site[-1]["none"], at_site[-1]["record"] = none, self._examiner.take()[0]


def _watch_keras_variables(original: Any, tape: Any, tensor: Any) -> Any:
    """Let a program that dies of watching Keras 3's variables get as far as its loss."""
    values = sys.modules["tensorflow"].nest.flatten(tensor)
    return original(
        tape, [getattr(v, "_value", v) if type(v).__module__.startswith("keras") else v for v in values]
    )


def _opener(frame: FrameType) -> FrameType:
    """The frame that has the `with` of the tape that is being opened."""
    while frame.f_back and (
        package_of(frame.f_code.co_filename) == "python"
        or frame.f_globals.get("__name__", "").endswith("backprop")
    ):
        frame = frame.f_back
    return frame


def _site_of(frame: FrameType) -> Site | None:
    # Under a distribution strategy, `fit` takes its steps in threads that run none of the user's code.
    frames = (
        capture(frame).frames or capture(sys._current_frames()[threading.main_thread().ident or 0]).frames
    )
    place = next(filter(None, (place_of(each, whole_line=True) for each in frames)), None)
    return place and _statement_at(place["path"], place["start"][0])


@functools.cache
def _statement_at(path: str, row: int) -> Site:
    rows = [suite[position].lineno for suite, position in suites_on(module_at(path).tree, row)]
    return Site(os.path.realpath(path), max(rows, default=row))
