"""Measures the first gradient call of each repaired tape, for `verify`."""

from __future__ import annotations

import collections
import dis
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypedDict

import numpy as np

from .gradients import GradientCall
from .graph import FLAT, Recording, ancestors, descendants
from .observer import Observer, Results
from .patches import internal
from .places import Place, place_of, places_of
from .program import one_line
from .replay import FUNCTION, STEPS, CannotReplay, Replay, Replayed, total
from .stacks import Frame, capture, package_of
from .wording import Observation

HELD_CALLS = 10  # of one repaired tape that get zeros, while the others are waited for
_VALUES = 10_000  # of a target that are compared one by one


class Measurement(TypedDict):
    """One gradient call.

    `slope` is the gradient along a seeded direction, and `differences` the same by finite differences.
    `influenced` says that the program had already used a gradient of a repaired tape.
    """

    shapes: list[list[int]]
    values: list[float]
    total: float
    sources: int
    none: int
    raised: bool
    findings: list[Observation]
    influenced: bool
    traced: bool
    slope: float | None
    differences: list[float]
    noise: list[float]
    no_differences: str
    detached: Place | None


class Measurements(Results):
    """`measurements` is keyed by the index of a tape. `untraceable` is what a `tf.function` raised."""

    measurements: dict[str, Measurement]
    untraceable: str


class Measurer(Observer):
    """Runs each `tf.function` eagerly, so that a loss can be had even from code that cannot be traced.

    Once all is measured, the run with the repairs also takes finite differences and traces those functions.
    Both come last, so that nothing they do can set the two runs apart.
    """

    def __init__(
        self, settings: dict[str, Any], changed: Callable[[], None], done: Callable[[], None]
    ) -> None:
        super().__init__(3, changed)
        self._sites = [(os.path.realpath(path), first, last) for path, first, last in settings["tapes"]]
        self._seed: int = settings["seed"]
        self._repaired: bool = settings["repaired"]
        self._done = done
        self._measurements: dict[str, Measurement] = {}
        self._replays: dict[Recording, Replay] = {}
        self._postponed: list[Callable[[], None]] = []
        self._running: list[tuple[Any, Any, Any]] = []
        self._functions: dict[int, tuple[Any, Any, Any]] = {}
        self._held: collections.Counter[int] = collections.Counter()
        self._influenced = False
        self._finishing = False
        self._replay_row = 0
        self._untraceable = ""

    def start(self) -> None:
        super().start()
        sys.modules["tensorflow"].random.set_seed(self._seed)
        try:
            self._patches.wrap("eager.def_function:Function.__call__", self._around_function)
        except Exception as error:
            self.fail(error)

    def results(self) -> Measurements:
        return {**super().results(), "measurements": self._measurements, "untraceable": self._untraceable}

    def wants(self, site: object, frame: FrameType) -> bool:
        return self._finishing or super().wants(site, frame) or self._awaited_in(frame)

    def opened(self, recording: Recording, frame: FrameType) -> None:
        if self._finishing or not self._awaited_in(frame) or not _eager():
            return
        if not self.recorder.thread.tapes:
            sys.modules["tensorflow"].random.set_seed(
                self._seed
            )  # the only state of its that can be restored
        if self._repaired and len(self._replays) < HELD_CALLS * len(self._sites):
            self._replays[recording] = Replay(frame, self._seed)

    def examined(self, call: GradientCall, findings: list[Observation]) -> None:
        index = self._index(call.stack.frames[0], *call.recording.stack.frames[:1])
        if index is None:
            return
        none = sum(source.gradient is None for source in call.sources)
        earlier = self._measurements.get(str(index))
        if earlier is None and _eager():
            self._measurements[str(index)] = self._measure(call, findings, none)
            self._functions.update((id(entry[0]), entry) for entry in self._running[-1:])
        elif earlier is not None and self._finishing:
            earlier["none"], earlier["findings"] = none, findings  # tracing has the last word
        self._changed()

    def finish(self) -> None:
        if self._finishing or not self._repaired:
            return
        self._finishing = True
        # A new thread is outside the tapes and the distribution scopes that the program is stopped in.
        thread = threading.Thread(target=self._replay_and_trace)
        thread.start()
        thread.join()

    def _replay_and_trace(self) -> None:
        for action in self._postponed:
            self.recorder.guarded(action)
        for function, args, kwargs in self._functions.values():
            try:
                function.get_concrete_function(*args, **kwargs)
            except Exception as error:
                self._untraceable = one_line(error)
        self._changed()

    def _awaited_in(self, frame: FrameType) -> bool:
        """Whether a tape that is still to be measured lies further on in a running function."""
        code = frame.f_code
        rows = [row for _, row in dis.findlinestarts(code) if row and row >= frame.f_lineno]
        path = os.path.realpath(code.co_filename)
        return any(
            str(index) not in self._measurements
            and file == path
            and any(first <= row <= last for row in rows)
            for index, (file, first, last) in enumerate(self._sites)
        )

    def _index(self, *frames: Frame) -> int | None:
        for place in filter(None, (place_of(frame, whole_line=True) for frame in frames)):
            for index, (path, first, last) in enumerate(self._sites):
                if first <= place["start"][0] <= last and path == os.path.realpath(place["path"]):
                    return index
        return None

    def _around_function(self, original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        tensorflow = sys.modules["tensorflow"]
        tracing = not _eager() or (self._finishing and not self._replay_row)
        # TensorFlow's own functions, such as that of `jacobian`, may work only when traced.
        own = str(getattr(function.python_function, "__module__", "")).startswith("tensorflow.")
        if tracing or own or tensorflow.config.functions_run_eagerly():
            return original(function, *args, **kwargs)

        def as_argument(value: Any) -> Any:
            return tensorflow.constant(value) if isinstance(value, (np.ndarray, np.generic)) else value

        if any(
            isinstance(value, (np.ndarray, np.generic)) for value in tensorflow.nest.flatten((args, kwargs))
        ):
            args, kwargs = tensorflow.nest.map_structure(as_argument, (args, kwargs))
        code = getattr(function.python_function, "__code__", None)
        if self.recorder.thread.tapes and code and not package_of(code.co_filename):
            self._functions.setdefault(id(function), (function, args, kwargs))
        self._running.append((function, args, kwargs))
        try:
            return function.python_function(*args, **kwargs)
        finally:
            self._running.pop()

    def _around_gradient(self, original: Any, tape: Any, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(2)
        if caller.f_code.co_name == FUNCTION and caller.f_lineno == self._replay_row:
            raise Replayed(args[0] if args else kwargs["target"])
        if self._finishing or self.recorder.thread.busy:
            return super()._around_gradient(original, tape, *args, **kwargs)
        try:
            result = super()._around_gradient(original, tape, *args, **kwargs)
        finally:
            if len(self._measurements) == len(self._sites):
                self.finish()
                self._done()
        index = self._index(*capture(caller).frames[:1])
        if index is None:
            return result
        # Until every tape is measured the weights must stay the same in both runs, so neither may train.
        tensorflow = sys.modules["tensorflow"]
        sources = args[1] if len(args) > 1 else kwargs.get("sources")
        weights = all(self.recorder.handle_of(each) is not None for each in tensorflow.nest.flatten(sources))
        self._held[index] += 1
        nested = internal("eager.record:could_possibly_record")()
        if weights and original.__name__ == "gradient" and not nested and self._held[index] <= HELD_CALLS:
            return tensorflow.nest.map_structure(tensorflow.zeros_like, sources)
        self._influenced = True
        return result

    def _measure(self, call: GradientCall, findings: list[Observation], none: int) -> Measurement:
        targets = [np.asarray(target) for target in call.target_values]
        rng = np.random.default_rng(self._seed)
        direction = [
            rng.standard_normal(tuple(getattr(source.value, "shape", ()))) for source in call.sources
        ]
        length = np.sqrt(sum(np.sum(part**2) for part in direction)) or 1.0
        direction = [part / length for part in direction]
        size = total([np.abs(target) for target in targets])
        precision = min((np.finfo(t.dtype).precision for t in targets if t.dtype.kind == "f"), default=2)
        measurement: Measurement = {
            "shapes": [list(target.shape) for target in targets],
            "values": [float(x) for target in targets for x in target.ravel()[:_VALUES].real],
            "total": total(targets),
            "sources": len(call.sources),
            "none": none,
            "raised": call.raised is not None,
            "findings": findings,
            "influenced": self._influenced,
            "traced": bool(self._running or self._functions),
            "slope": _slope(call, direction),
            "differences": [],
            "noise": [10.0 ** -min(precision, 6) * size / step for step in STEPS],
            "no_differences": "the gradient is not taken beside a `with` block",
            "detached": _detached(call),
        }
        if measurement["slope"] is None:
            measurement["no_differences"] = "this is not the plain gradient of a sum"
        elif replay := self._replays.get(call.recording):
            replay.keep(source.value for source in call.sources)
            sources, row = [source.value for source in call.sources], call.stack.frames[0].row

            def differences() -> None:
                self._replay_row = row
                try:
                    measurement["differences"] = replay.slopes(sources, direction, row, measurement["total"])
                except CannotReplay as reason:
                    measurement["no_differences"] = str(reason)
                self._replay_row = 0

            self._postponed.append(differences)
        return measurement


def _eager() -> bool:
    return bool(internal("eager.context:executing_eagerly")())


def _slope(call: GradientCall, direction: list[Any]) -> float | None:
    if call.raised or call.method == "batch_jacobian" or call.arguments.get("output_gradients") is not None:
        return None
    convert = sys.modules["tensorflow"].convert_to_tensor
    pairs = [(s.gradient, part) for s, part in zip(call.sources, direction) if s.gradient is not None]
    if any(gradient.dtype.is_complex for gradient, _ in pairs):
        return None
    return float(sum(np.sum(np.asarray(convert(gradient), np.float64) * part) for gradient, part in pairs))


def _detached(call: GradientCall) -> Place | None:
    """A place where the loss depends on a source in a way that the gradient leaves out."""
    sources = {source.node for source in call.sources if source.node}
    between = descendants(sources, ancestors(call.targets, since=call.recording.opened)) - sources
    for node in sorted(between, key=lambda node: node.time):
        if node.cut not in ("", FLAT) or node.op == "custom_gradient" or call.recording.missed(node):
            return next(iter(places_of(node.stack)), None)
    return None
