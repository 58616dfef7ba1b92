"""One record of the probe's as a graph."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable
from functools import partial

from tapefix.graph.answers import Answer, Answered
from tapefix.graph.nodes import ContainerType, Conversion, Converter, Pack
from tapefix.graph.tapes import GradientSource, Graph, Tape, Watch
from tapefix.graph.values import NO_TAGS, RESHAPES, Context, Edge, Kind, Op, Value, now
from tapefix.interpreter.machine import Machine
from tapefix.mapping import Table
from tapefix.mapping.operands import Effect
from tapefix.mapping.tags import Tag
from tapefix.project import Project
from tapefix.runtime.recorded.calls import CONSTANTS, FLOATS, Calls, Operations, dtype_of
from tapefix.runtime.recorded.frames import Frames, Spot
from tapefix.runtime.recorded.statements import Escape, Input, Statement, gathered
from tapefix.verdicts.measured.run import Facts

_CLOSED = ("gradient", "custom_gradient", "EagerPyFunc", "If", "StatelessIf", "While", "StatelessWhile")
_PASSED_ON = ("Placeholder", "Const", "tf.function")  # with one parent, which it is under another name
_OWN_TAPES = ("", "python")
_KERAS = ("keras", "tf_keras", "tensorflow")


class Unplaced(Exception):
    """The code that asked for a gradient is not to be had."""


def build(record: Facts, project: Project, table: Table, frames: Frames) -> tuple[Graph, Answered]:
    """A graph and its one query. Raises `Unplaced`."""
    asking = frames.spot(record["sites"][record["site"]]["places"], record["asker"].rpartition(".")[2])
    if asking is None:
        raise Unplaced("its file cannot be read or parsed")
    m = Machine(project, table, asking.frame.module, abridges=False)
    query = _Builder(m, record, frames, asking).query()
    m.graph.queries.append(query)
    return m.graph, query


class _Builder:
    def __init__(self, m: Machine, record: Facts, frames: Frames, asking: Spot) -> None:
        self._m, self._record, self._frames, self._asking = m, record, frames, asking
        self._nodes: list[Facts] = record["nodes"]
        self._sites: list[Facts] = record["sites"]
        self._steps: list[Operations] = []
        self._calls = Calls(m)
        self._values: dict[int, Value] = {}
        self._shared: dict[tuple[object, ...], Value] = {}
        self._spots: dict[tuple[int, str], Spot] = {}
        self._laps: dict[ast.AST, tuple[int, list[int]]] = {}
        self._guessed: set[Value] = set()
        self._tapes = [self._tape(each) for each in record["tapes"]]
        self._outer_loops = self._spot(record["tapes"][0]["site"]).loops
        missing = re.search(r"gradient registry has no entry for: (\w+)", record["raised"] or "")
        refused = [at for at, each in enumerate(self._nodes) if missing and each["op"] == missing[1]]
        self._refused = refused[-1:]
        self._sources = {each["node"]: each for each in record["sources"]}
        self._pinned = {
            *(*record["targets"], *self._sources, *self._refused, *record["unfollowed"], *record["guess"]),
            *(each[0] for each in (*record["watches"], *record["held"])),
            *(each["used"] for each in record["sources"]),
            *(each.get(key) for each in self._nodes for key in ("inside", "initial")),
        }

    def query(self) -> Answered:
        record, m, tape = self._record, self._m, self._tapes[0]
        events: dict[int, list[Callable[[], None]]] = {}
        for facts, each in reversed(list(zip(record["tapes"], self._tapes, strict=True))):
            events.setdefault(facts["opened"], []).append(partial(_open, each))
        for node, moment, site in record["watches"]:
            events.setdefault(moment, []).append(partial(self._watch, node, site))
        results = self._results()
        for at in range(len(self._nodes) + 1):
            for event in events.get(at, ()):
                event()
            if at < len(self._nodes):
                self._steps.append(self._take(at, at in results))
        m.frame, m.context = self._asking.frame, Context(frozenset({tape}))
        node, values = self._asking.node, self._values
        targets = [values[at] for at in record["targets"]]
        sources = {
            GradientSource(values[at], ast.Name(each["name"])): each for at, each in self._sources.items()
        }
        closed = ((at, each) for at, each in enumerate(self._nodes) if self._is_closed(each))
        layers = {value: self._sites[self._nodes[at]["site"]]["layer"] for at, value in values.items()}
        return Answered(
            tape,
            targets[0] if len(targets) == 1 else m.add(Pack(m, ContainerType.LIST, node, targets, True)),
            list(sources),
            node,
            m.frame,
            record["asker"],
            record["target_name"],
            f"`{record['sources_name']}`" if record["sources_name"] else "its sources",
            gives_zeros=record["gives_zeros"],
            sources_code=record["sources_name"],
            answers={source: Answer(each["answer"]) for source, each in sources.items()},
            variables={source: each["variable"] for source, each in sources.items() if each["variable"]},
            raised=record["raised"] is not None,
            former={each["asked"]: values[at] for at, each in enumerate(self._nodes) if "asked" in each},
            by_library=record["tapes"][0]["owner"] not in (*_OWN_TAPES, *_KERAS),
            strangers={source: each["type"] for source, each in sources.items() if each["type"]},
            refused=next((values[at] for at in self._refused), None),
            closed={values[at]: (each["op"], values[each.get("inside", at)]) for at, each in closed},
            guessed=self._guessed,
            is_guess=bool(record["guess"]),
            unfollowed=[values[at] for at in record["unfollowed"]],
            layers={value: layer for value, layer in layers.items() if layer},
            held={values[at]: name for at, name in record["held"]},
            last_uses={source.value: values[e["used"]] for source, e in sources.items() if e["used"]},
        )

    def _tape(self, facts: Facts) -> Tape:
        frame, node = self._spot(facts["site"])
        implicit = facts["owner"] not in _OWN_TAPES
        return Tape(node, frame, implicit, self._record["watches_variables"], block_frame=frame)

    def _watch(self, at: int, site: int) -> None:
        frame, node = self._spot(site, "watch")
        self._tapes[0].watched.append(Watch(self._values[at], now(), node, frame, None))

    def _spot(self, site: int, op: str = "") -> Spot:
        if (site, op) not in self._spots:
            self._spots[site, op] = self._frames.spot(self._sites[site]["places"], op) or self._asking
        return self._spots[site, op]

    def _is_closed(self, node: Facts) -> bool:
        return node["op"] in _CLOSED or (node["op"] == "tf.function" and len(node["parents"]) > 1)

    def _results(self) -> set[int | None]:
        """The nodes that are more than a step on the way of the call that made them."""
        found = set(self._pinned)
        for node in self._nodes:
            for at in node["parents"]:
                parent = self._nodes[at]
                steps = {self._sites[each["site"]]["step"] for each in (node, parent)}
                is_same_use = None in (node["tapes"], parent["tapes"]) or node["tapes"] == parent["tapes"]
                found |= {at} if len(steps) > 1 or not is_same_use else set()
        return found

    def _enter(self, node: Facts) -> ast.AST:
        """Have the machine stand where a node was made. Gives the code that made it."""
        m, spot, own = self._m, self._spot(node["site"], node["op"]), frozenset(self._tapes[:1])
        recording = frozenset(self._tapes[at] for at in node["tapes"] or ())
        recording |= own if node["tapes"] is None and node["parents"] else set()
        loops = [loop for loop in spot.loops if loop not in self._outer_loops]
        for loop in loops if node["op"] not in ("escape", "Python", *CONSTANTS) else ():
            # A loop has turned when its code runs again.
            lap, seen = self._laps.get(loop, (0, []))
            is_again = node["site"] in seen[:-1]
            self._laps[loop] = lap + is_again, [*([] if is_again else seen), node["site"]]
        laps = tuple((loop, self._laps.get(loop, (0,))[0]) for loop in loops)
        m.frame, m.context = spot.frame, Context(
            recording, own if "paused" in node else frozenset(), laps=laps
        )
        return spot.node

    def _take(self, at: int, is_result: bool) -> Operations:
        """Take in a node. Gives what later ones find there."""
        node = self._nodes[at]
        step = self._continued(at, node)
        if at not in self._pinned:
            if node["op"] == "assigned" or (node["op"] in _PASSED_ON and len(node["parents"]) == 1):
                return Operations(step.effects)
            site = self._sites[node["site"]]
            if site["api"] == "predict" and not site["callee"] and node["op"] != "escape" and node["parents"]:
                # What `predict` is given reaches the first layer through a dataset.
                return Operations({each: Effect.LIVE for each in step.effects if _is_data(each)})
        if node["op"] == "escape" and at not in self._pinned:
            return step  # it becomes a value with the statement that it is part of
        is_variable = node["dtype"] == "resource" and not node["parents"]
        is_own_step = node["op"] == "Python" or node["cut"] == "assigned" or self._is_closed(node)
        if not (is_result or is_variable or is_own_step):
            return step
        code = self._enter(node)
        value = self._values[at] = self._variable(at, code) if is_variable else self._value(at, step, code)
        return step if node["op"] == "escape" else Operations({value: Effect.LIVE})

    def _continued(self, at: int, node: Facts) -> Operations:
        """The call that a node is part of, up to and with that node."""
        step = Operations(names={node["op"]})
        if node["op"] in CONSTANTS and not node["parents"] and (given := self._given(node)):
            step.effects[given] = Effect.LIVE
        if self._record["guess"][1:] == [at]:
            guessed = self._values[self._record["guess"][0]]
            self._guessed.add(guessed)
            step.effects[guessed] = Effect.LIVE
        for parent in node["parents"]:
            dtype = self._nodes[parent]["dtype"]
            picks = dtype and not dtype.startswith(FLOATS) and node["dtype"].startswith(FLOATS)
            is_index = picks and node["op"] not in ("Cast", "constant", "Python")
            step.follow(self._steps[parent], Effect.INDEX if is_index else Effect(node["cut"] or "live"))
        return step

    def _given(self, node: Facts) -> Value | None:
        """The number or the array that became a constant, unless it is only an axis or a shape."""
        m, code = self._m, self._enter(node)
        if "number" in node:
            return m.constant(code, node["number"])
        if "array" in node:
            return self._shared.setdefault(("array", node["array"]), m.given(code, Kind.ARRAY))
        return m.given(code, Kind.ARRAY) if node["dtype"].startswith(FLOATS) else None

    def _variable(self, at: int, code: ast.AST) -> Value:
        source = self._sources.get(at, {})
        is_trainable = source.get("trainable") or at in self._record["followed"]
        tags = NO_TAGS if is_trainable else frozenset({Tag.FROZEN})
        m, dtype = self._m, dtype_of(source.get("dtype", ""))
        if (first := self._values.get(self._nodes[at].get("initial", -1))) is None:
            return m.make(Kind.VARIABLE, Op.GIVEN, code, (), None, dtype, tags)
        return m.add(
            Conversion(m, Kind.VARIABLE, Converter.VARIABLE, code, first, (), None, dtype, tags | RESHAPES)
        )

    def _value(self, at: int, step: Operations, code: ast.AST) -> Value:
        node = self._nodes[at]
        if node["op"] == "Python":
            return self._statement(node, code)
        if node["op"] == "escape":
            return self._escaped(at, step)
        if self._sources.get(at, {}).get("type"):
            return self._m.given(code, Kind.ARRAY)
        estimate = self._steps[node["estimate"]] if "estimate" in node else None
        return self._calls.value(node, self._sites[node["site"]], step, code, estimate)

    def _escape(self, at: int, step: Operations) -> tuple[Spot, Escape]:
        node = self._nodes[at]
        frame, code = self._spot(node["site"])
        if "code" in node and (found := self._frames.code(node["code"])):
            code = found[1]
        else:
            targets = getattr(frame.module.statement_of(code), "targets", ())
            code = next((each for each in targets if isinstance(each, ast.Subscript)), code)
        api = self._sites[node["site"]]["api"]
        # A library that reads a mask or a count of its own making takes nothing that had a gradient.
        passing = set(Effect) - {Effect.STOPPED} if api else {Effect.LIVE, Effect.CUT}
        tensors = [value for value, effect in step.effects.items() if effect in passing]
        escape = Escape(tuple(tensors or [self._m.given(code, Kind.TENSOR)]), node["callee"], api)
        return Spot(frame, code), escape

    def _escaped(self, at: int, step: Operations) -> Value:
        """An escape whose statement is not known, with the rest of the lambda that it may be in."""
        m, before = self._m, self._m.frame
        (m.frame, code), escape = self._escape(at, step)
        bodies = (each.body for each in m.frame.module.ancestors(code) if isinstance(each, ast.Lambda))
        value = Statement(m, [(code, escape)], self._shared).value(next(bodies, code))
        m.frame = before
        return value

    def _statement(self, node: Facts, code: ast.AST) -> Value:
        m = self._m
        module, within = m.frame.module, self._frames.code(node["code"]) if "code" in node else None
        root = within[1] if within else module.statement_of(code)
        placed: list[tuple[ast.AST, Input]] = []
        loose: list[Value] = []

        def is_part(part: ast.AST) -> bool:
            return not node.get("guessed") and root in (part, *module.ancestors(part))

        for at, place in itertools.zip_longest(node["parents"], node.get("spots", ())):
            if self._nodes[at]["op"] == "escape":
                spot, escape = self._escape(at, self._steps[at])
                if is_part(spot.node):
                    placed.append((spot.node, escape))
                    continue
            value = self._values.get(at) or self._escaped(at, self._steps[at])
            if (found := place and self._frames.code(place)) and is_part(found[1]):
                placed.append((found[1], value))
            else:
                loose.append(value)
        statement = Statement(m, placed, self._shared)
        if node.get("from_escapes"):
            own = [*dict.fromkeys(statement.value(statement.around(each)) for each, _ in placed)]
        else:
            own = [statement.handed_to(root) if within else statement.value(root)] if placed else []
        value = gathered(m, code, [*own, *loose])
        self._guessed.update(loose if node.get("guessed") else ())
        if dtype_of(node["dtype"]) in ("int", "bool") and value.dtype not in ("int", "bool"):
            value = m.make(
                Kind.ARRAY, Op.CALL, code, [Edge(value, Effect.FLAT)], None, dtype_of(node["dtype"])
            )
        return value


def _open(tape: Tape) -> None:
    tape.opened = now()


def _is_data(value: Value) -> bool:
    return value.kind in (Kind.TENSOR, Kind.ARRAY) and value.dtype != "int"
