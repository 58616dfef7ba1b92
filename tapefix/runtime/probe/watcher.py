"""The observer of `run` and `explain`, which also measures every gradient for as long as the program runs."""

from __future__ import annotations

import collections
import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FrameType
from typing import Any

from . import limits, taps
from .escapes import only_shows
from .gradients import GradientCall
from .graph import tick
from .ledger import Ledger
from .makers import Makers, serial
from .observer import Observer
from .operations import Journal, Journals, Operation
from .patches import Patches, internal
from .places import Place, places_of, stretch_of
from .program import one_line
from .retracing import Retracing
from .series import Series, measure
from .snapshots import Facts, Question, snapshot
from .stacks import WAITER, Frame, capture, frames_seen
from .syntax import forget_edited_files
from .unrolling import CALLEE, STACK, Unrolling, outermost

_STRATEGIES = ("_DefaultDistributionStrategy", "OneDeviceStrategy", "MirroredStrategy")  # run in this process
_JOURNAL, _OPENED = "_tapefix_journal", "_tapefix_opened"


class Watcher(Observer):
    """Takes each gradient's norm at every step. At the first, and when one turns NaN, it takes a snapshot.

    With `whole_program`, Keras may still be imported.
    """

    def __init__(self, *args: Any, whole_program: bool = False) -> None:
        super().__init__(*args)
        self._whole_program = whole_program
        self._on = False
        self._makers = Makers()
        self._journals = Journals(self.fail)
        self._ledger = Ledger(lambda value: self.recorder.handle_of(value))
        self._series: dict[object, Series] = {}
        self._sites: dict[Frame, object] = {}
        self._at_site: collections.Counter[object] = collections.Counter()
        self._snapshots: dict[Series, list[Facts]] = {}
        self._places: dict[Frame, Place | None] = {}
        self._escapes: set[Frame] = set()
        self._started = time.monotonic()
        self._due = self._started + limits.SAVING_SECONDS

    def install(self, patches: Patches) -> None:
        self._on = True
        self._is_eager = internal("eager.context:executing_eagerly")
        frames_seen.clear()
        forget_edited_files()
        self._retracing = Retracing()
        self._retracing.install(patches)
        self._makers.install(patches, wait=self._whole_program)
        patches.wrap("framework.func_graph:FuncGraph._create_op_internal", self._around_new_op)
        patches.wrap("eager.record:record_operation", self._around_record)
        patches.wrap("eager.polymorphic_function.concrete_function:ConcreteFunction._call_flat", self._call)
        patches.wrap("framework.ops:_EagerTensorBase._numpy", self._around_numpy)
        patches.wrap("distribute.mirrored_run:_MirroredReplicaThread.__init__", _around_replica)
        patches.on_buffer(internal("framework.ops:EagerTensor"), self._note_escape)
        patches.on_undo(self._switch_off)

    def results(self) -> dict[str, Any]:
        """Also the facts that the rules on NaN, zero and untrained gradients judge."""
        if self._series:
            with self._aside(), internal("eager.context:eager_mode")():
                self._ledger.settle()
                for each in list(self._series.values()):
                    each.catch_up()
        self._take_places()
        series = list(self._series.values())
        return {
            **super().results(),
            "series": [each.results() for each in series],
            "snapshots": [
                {**facts, "series": index}
                for index, each in enumerate(series)
                for facts in self._snapshots.get(each, ())
            ],
            "taken": sorted(self._ledger.taken),
            "changed": sorted(self._ledger.changed),
            "losses_read": self._makers.losses_read,
            "escapes": [place for frame in list(self._escapes) if (place := self._places.get(frame))],
            "ran": [place for place in self._places.values() if place],
        }

    def finish(self) -> None:
        self._changed()

    def entered(self, tape: Any) -> None:
        vars(tape)[_OPENED] = tick()
        if self._is_eager():
            vars(tape)[_JOURNAL] = Journal()

    def pushed(self, tape: Any) -> None:
        if journal := vars(tape).get(_JOURNAL):
            self._journals.open(journal)

    def popped(self, tape: Any) -> None:
        if journal := vars(tape).get(_JOURNAL):
            self._journals.close(journal)

    def differentiated(self, call: GradientCall) -> None:
        if call.method == "gradient" and _OPENED in vars(call.tape) and self._on:
            with self._aside():
                self._watch_step(call)
            if not call.tape._persistent:
                vars(call.tape).pop(_JOURNAL, None)

    def _switch_off(self) -> None:
        self._take_places()
        self._on = False
        self._journals.close()

    def _take_places(self) -> None:
        while self._on and frames_seen:
            frame = frames_seen.pop()
            if frame not in self._places:
                self._places[frame] = stretch_of(frame)

    def _note_escape(self, *_: Any) -> None:
        """A branch that is first taken late is no longer searched for cuts, but it counts as having run."""
        if self._journals.writing and not only_shows(sys._getframe(1)):
            self._escapes.update(capture(sys._getframe(1)).frames[:1])

    def _around_numpy(self, original: Any, tensor: Any) -> Any:
        self._note_escape()
        return original(tensor)

    @contextlib.contextmanager
    def _aside(self) -> Iterator[None]:
        """Do work of our own, which neither the program's tapes nor our hooks are to see."""
        recorder, journals = self.recorder.thread, self._journals.thread
        before = recorder.busy, journals.paused
        recorder.busy = journals.paused = True
        try:
            with internal("eager.record:stop_recording")():
                yield
        except Exception as error:
            if self._on:
                self.fail(error)
        finally:
            recorder.busy, journals.paused = before

    def _around_new_op(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        op = original(*args, **kwargs)
        setattr(op, STACK, capture(sys._getframe(2)))
        return op

    def _around_record(
        self, original: Any, op: str, outputs: Any, inputs: Any, *args: Any, **named: Any
    ) -> Any:
        if self._journals.writing and not op.startswith("__") and op != "captured_value":
            backward = args[0] if args else named["backward_function"]
            name = "Identity" if op == "_copy" else "CustomGradient"
            self._journals.add(Operation(name, None, inputs, outputs, capture(sys._getframe(2)), backward))
        return original(op, outputs, inputs, *args, **named)

    def _call(self, original: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        graph, eager = function.graph, self._is_eager()
        if eager and not self._journals.writing and not taps.has_taps(graph):
            return original(function, *args, **kwargs)
        lists = [part for part in (*args, *kwargs.values()) if isinstance(part, (list, tuple))]
        handle_of, afterwards = self.recorder.handle_of, []
        inputs = [each if handle_of(each) is None else handle_of(each) for part in lists for each in part]
        if taps.has_taps(graph):
            with self._aside():
                afterwards = taps.before_call(graph, inputs)
        result = original(function, *args, **kwargs)
        parts = internal("util.nest:flatten")(result, expand_composites=True)
        outputs = [each for each in parts if self.recorder.is_tensor(each)]
        if eager and self._journals.writing:
            self._journals.add(
                Operation("Call", None, inputs, outputs, capture(sys._getframe(2)), None, graph)
            )
        for output in () if eager else outputs:
            if hasattr(output, "_op") and output.op.type.endswith("PartitionedCall"):
                setattr(output.op, CALLEE, graph)
        for action in afterwards:
            with self._aside():
                action()
        return result

    def _watch_step(self, call: GradientCall) -> None:
        flatten, recorder = internal("util.nest:flatten"), self.recorder
        values, gradients = flatten(call.arguments["sources"]), flatten(call.result)
        handles = [recorder.handle_of(each) for each in values]
        numbers = tuple(None if each is None else serial(outermost(each)) for each in handles)
        call.stack = capture(call.frame)
        if not call.stack.frames or not values:
            return
        series = self._series_of(call, values, numbers)
        present = [i for i, each in enumerate(gradients) if each is not None and _is_measurable(each)]
        targets = flatten(call.arguments["target"])
        seeds = call.arguments.get("output_gradients")
        pairs = zip(targets, [None] * len(targets) if seeds is None else flatten(seeds))
        convert = internal("framework.ops:convert_to_tensor")
        kept = [(t, s if s is None else convert(s, t.dtype)) for t, s in pairs if recorder.is_tensor(t)]
        sources = [
            outermost(handle) if handle is not None else value if recorder.is_tensor(value) else None
            for value, handle in zip(values, handles)
        ]
        question = Question((), [t for t, _ in kept], [s for _, s in kept], sources)
        journal = vars(call.tape).get(_JOURNAL)
        if not present:
            series.add((), present)
        elif self._is_eager():
            wanted = self._step(series, present, measure([gradients[i] for i in present])._numpy())
            variables = call.tape.watched_variables() if wanted or series.steps == 2 else ()
            fresh = self._made_under(call.tape, variables) if series.steps == 2 else []
            if journal is not None and (wanted or fresh):
                ask = partial(self._from_journal, journal, question)
                self._look(series, self._names(call, variables), variables, values, fresh, ask)
        elif reason := self._unfit_for_a_tap(call.frame):
            series.facts["unmeasured"] = reason
        else:
            variables = call.tape.watched_variables()
            look = partial(self._look, series, self._names(call, variables), variables, values, [])
            tap = taps.Tap(question, partial(self._step, series, present), look)
            tap.attach([gradients[i] for i in present], series.ring(present) if _can_have_ring() else None)

    def _unfit_for_a_tap(self, frame: FrameType | None) -> str:
        graph = internal("framework.ops:get_default_graph")()
        if not graph.building_function or not self._retracing.apart:
            return "its graph may be exported, so nothing is added to it"
        if (strategy := _strategy()) not in _STRATEGIES[: 1 if taps.is_compiled(graph) else None]:
            return f"it runs under {strategy}"
        while frame is not None:
            if "parallel_for" in frame.f_code.co_filename:
                return "it is vectorized"
            frame = frame.f_back
        return ""

    def _series_of(self, call: GradientCall, values: list[Any], numbers: tuple[int | None, ...]) -> Series:
        site = call.stack.frames[0]
        if site not in self._sites:
            place = places_of(call.stack)[0]
            self._sites[site] = place["path"], place["start"]  # a function that is traced again has new code
        at = self._sites[site]
        shared = self._at_site[at] >= limits.SERIES and (at, numbers) not in self._series
        key = (at, len(numbers)) if shared else (at, numbers)
        self._ledger.taken.update(filter(None, numbers))
        if key not in self._series:
            self._at_site[at] += 1
            facts = {
                **call.wording(),
                "names": call.names_of(values),
                "places": places_of(call.stack),
                "variables": [None] * len(numbers) if shared else numbers,
                "shared": shared,
                "penalties": self._makers.penalties(values, self.recorder.handle_of),
            }
            self._series[key] = Series(facts, len(values))
        return self._series[key]

    def _step(self, series: Series, present: list[int], measured: Any) -> bool:
        """Take the norms of one step, and say whether a snapshot of it is wanted."""
        if not self._on:
            return False
        wanted = False
        with self._aside():
            wanted = series.add(measured, present) or series not in self._snapshots
        self._snapshots.setdefault(series, [])
        if (now := time.monotonic()) >= self._due:
            self._due = now + max(limits.SAVING_SECONDS, (now - self._started) / 4)
            self._changed()
        return wanted

    def _made_under(self, tape: Any, variables: Sequence[Any]) -> list[int]:
        handles = [self.recorder.handle_of(each) for each in variables]
        made = [(serial(each), self._makers.of(each)) for each in handles]
        return [n for n, m in made if m and m.time > vars(tape)[_OPENED] and n not in self._ledger.taken]

    def _names(self, call: GradientCall, variables: Sequence[Any]) -> dict[int, str]:
        """What the user calls the variables and the data that a step may rest on, by id."""
        names: dict[int, str] = {}
        for name, value in call.named_values(depth=1):
            if self.recorder.is_tensor(value) and self._is_eager():
                names.setdefault(id(value), name)
        spelled = call.variable_names(variables)
        return {**names, **{id(self.recorder.handle_of(v)): name for v, name in zip(variables, spelled)}}

    def _look(
        self,
        series: Series,
        names: dict[int, str],
        variables: Sequence[Any],
        sources: Sequence[Any],
        fresh: list[int],
        ask: Callable[[], Question],
    ) -> None:
        with self._aside():
            facts: Facts = {"step": series.steps, "finite": series.is_finite, "recent": series.recent}
            try:
                question = ask()
                facts.update(snapshot(question, self._makers, lambda tensor: names.get(id(tensor), "")))
                facts.update(fresh=fresh, left_out=self._ledger.left_out(variables, question.operations))
                for source in [each for each in sources if self.recorder.handle_of(each) is not None][-2:]:
                    self._ledger.follow(source)
            except Exception as error:  # such as a lack of memory; the norms are still worth having
                facts["failure"] = one_line(error)
            kept = self._snapshots[series]
            kept.append(facts)
            del kept[1 + limits.KEPT_SNAPSHOTS : -limits.KEPT_SNAPSHOTS]
            self._changed()

    def _from_journal(self, journal: Journal, question: Question) -> Question:
        """An eager tape's operations, with those of the functions that it called."""
        unrolling = Unrolling(None)
        operations = unrolling.operations
        for operation in journal.operations:
            if operation.graph is not None:
                inner = unrolling.call(operation.graph, operation.inputs, len(operation.outputs))
                for found, output in zip(inner, operation.outputs):
                    if found is not None and found is not output:
                        operations.append(Operation("Identity", (), [found], [output], operation.stack))
                continue
            for tensor, given in zip(operation.inputs, operation.given()):
                if tensor is not given and (handle := self.recorder.handle_of(given)) is not None:
                    operations.append(Operation("ReadVariableOp", None, [handle], [tensor], operation.stack))
            operations.append(operation)
        return question._replace(operations=operations, whole=unrolling.whole)


def _around_replica(original: Any, thread: Any, /, *args: Any, **kwargs: Any) -> None:
    original(thread, *args, **kwargs)
    setattr(thread, WAITER, sys._getframe(2))


def _strategy() -> str:
    return type(sys.modules["tensorflow"].distribute.get_strategy()).__name__


def _can_have_ring() -> bool:
    """Replicas would write over each other's rows, and in a session nobody would initialise them."""
    if taps.is_compiled(internal("framework.ops:get_default_graph")()) or _strategy() != _STRATEGIES[0]:
        return False
    return bool(internal("framework.ops:executing_eagerly_outside_functions")())


def _is_measurable(gradient: Any) -> bool:
    part = getattr(gradient, "values", gradient)
    return not hasattr(part, "values") and bool(part.dtype.is_floating or part.dtype.is_complex)
