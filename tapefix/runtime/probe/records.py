"""Writes down the graph behind one gradient call as JSON values, for the verdicts outside to judge."""

from __future__ import annotations

import bisect
from collections.abc import Hashable
from typing import Any

from .gradients import GradientCall
from .graph import STATEMENT, Node, Recording, ancestors, descendants, in_order
from .places import place_at, places_of
from .stacks import Stack

Record = dict[str, Any]


def record(call: GradientCall, recording: Recording) -> Record | None:
    """None where there is nothing to judge: every source got a gradient, and every step passes it on."""
    behind = ancestors(call.targets)
    sources = [source.node for source in call.sources]
    between = descendants(sources, behind).difference(sources)
    lost = [source.node for source in call.sources if source.answer == "none"]
    unfollowed = _unfollowed(call, recording, behind)
    is_broken = any(node.cut or recording.missed(node) for node in between)
    if sources and not (lost or is_broken or unfollowed or call.all_zero):
        return None
    strangers = [node for node in lost if node not in behind]
    held = call.held(recording) if strangers else {}
    guess = _guess(call, recording, behind, strangers)
    last_uses = {node: node.used for node in strangers if node.used}
    inside = [node.facts["inside"] for node in between if "inside" in node.facts]
    copied = [node.facts["initial"] for node in strangers if "initial" in node.facts]
    others = [
        *sources,
        *copied,
        *recording.watched,
        *held,
        *last_uses.values(),
        *inside,
        *guess[:1],
        *unfollowed,
    ]
    writer = _Writer(recording, in_order(behind | ancestors(others)))
    at, site = writer.positions, writer.site
    followed = {call.recorder.root(each) for each in call.tape.watched_variables()}
    return {
        **call.wording(),
        "site": site(call.stack),
        "late": recording.late,
        "raised": str(call.raised) if call.raised else None,
        "watches_variables": bool(call.tape._watch_accessed_variables),
        "targets": [at[node] for node in call.targets],
        "sources": [
            {**call.facts_of(source), "node": at[source.node], "used": at.get(last_uses.get(source.node))}
            for source in call.sources
        ],
        "followed": sorted(at[node] for node in followed if node in at),
        "watches": [[at[n], writer.moment(time), site(s)] for n, (time, s) in recording.watched.items()],
        "held": [[at[node], name] for node, name in held.items()],
        "guess": [at[node] for node in guess],
        "unfollowed": [at[node] for node in unfollowed],
        **writer.graph(),
    }


def _unfollowed(call: GradientCall, recording: Recording, behind: set[Node]) -> list[Node]:
    """The first escape that may have come back as a constant while statements went by unseen, if any."""
    if call.recorder.host.blind < recording.opened:
        return []
    last = max((node.time for node in behind if node.op == "constant" and not node.parents), default=0)
    timely = [node for node in call.recorder.escapes if node.carries and recording.opened < node.time < last]
    return timely[:1]


def _guess(call: GradientCall, recording: Recording, behind: set[Node], sources: list[Node]) -> list[Node]:
    """The last value of the sources' that went where none can follow, and the constant that it may be."""
    recorder, constants = call.recorder, in_order(node for node in behind if node.op == "constant")
    if not sources or not constants:
        return []
    is_constant = not any(target.carries for target in call.targets)
    candidates = recorder.escapes if recorder.host.blind else recorder.host.untracked if is_constant else ()
    timely = [node for node in candidates if recording.opened < node.time < constants[-1].time]
    fitting = descendants(sources, ancestors(timely)).intersection(timely)
    return [in_order(fitting)[-1], constants[-1]] if fitting else []


class _Writer:
    """Numbers the nodes, and the sites, tapes and objects that they refer to."""

    def __init__(self, recording: Recording, nodes: list[Node]) -> None:
        self.positions: dict[Node | None, int] = {node: position for position, node in enumerate(nodes)}
        self._recording, self._nodes, self._times = recording, nodes, [node.time for node in nodes]
        self._sites: dict[Hashable, tuple[int, Stack]] = {}
        self._tapes = {recording: 0}
        self._objects: dict[Hashable, int] = {}

    def moment(self, time: int) -> int:
        """How many of the nodes were made before a time."""
        return bisect.bisect_left(self._times, time)

    def site(self, stack: Stack) -> int:
        """The number of a stack."""
        key = stack.frames, stack.api, _layer_of(stack)
        return self._sites.setdefault(key, (len(self._sites), stack))[0]

    def graph(self) -> Record:
        """All that is numbered. The call's own tape is the first."""
        nodes = [self._node(node) for node in self._nodes]
        tapes = [
            {"site": self.site(each.stack), "opened": self.moment(each.opened), "owner": each.owner}
            for each in self._tapes
        ]
        return {
            "nodes": nodes,
            "tapes": tapes,
            "sites": [self._site(stack) for _, stack in self._sites.values()],
        }

    def _number(self, key: Hashable) -> int:
        return self._objects.setdefault(key, len(self._objects))

    def _site(self, stack: Stack) -> Record:
        layer = stack.owner() if stack.owner and stack.in_layer else None
        return {
            "places": places_of(stack),
            "step": self._number((stack.frames, _layer_of(stack))),
            "api": stack.api,
            "layer": stack.layer,
            "callee": None if layer is None else [self._number(id(layer)), type(layer).__name__],
        }

    def _node(self, node: Node) -> Record:
        facts, tapes = node.facts, node.tapes
        written = {
            "op": node.op,
            "parents": [self.positions[parent] for parent in node.parents],
            "site": self.site(node.stack),
            "tapes": tapes and [self._tapes.setdefault(each, len(self._tapes)) for each in tapes],
            "dtype": node.dtype,
            "cut": node.cut,
        }
        array = facts["array"]() if "array" in facts else None
        rare = {
            "scalar": node.scalar or None,
            "paused": self._recording.paused_for(node) or None,
            "array": None if array is None else self._number(id(array)),
            **{key: facts.get(key) for key in ("number", "callee", "asked", "guessed", "from_escapes")},
            **{key: self.positions.get(facts.get(key)) for key in ("estimate", "inside", "initial")},
        }
        if node.stack.frames and facts.get("code"):
            rare["code"] = place_at(node.stack.frames[0], facts["code"])
        if node.op == STATEMENT and node.stack.frames:
            rare["spots"] = [each and place_at(node.stack.frames[0], each) for each in facts["spots"]]
        return {**written, **{key: value for key, value in rare.items() if value is not None}}


def _layer_of(stack: Stack) -> Hashable:
    return stack.layer, id(stack.owner and stack.owner())
