"""The code and the frames that the probe's places stand for."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from tapefix.graph.frames import Frame, Scope
from tapefix.graph.objects import Class, Function
from tapefix.graph.values import Context, Elsewhere
from tapefix.project import Module, Project, scopes
from tapefix.verdicts.measured.run import Facts, to_span, writes

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Spot(NamedTuple):
    """A piece of code in one call."""

    frame: Frame
    node: ast.AST

    @property
    def loops(self) -> list[ast.AST]:
        """The loops that it runs in, its callers' too."""
        node, found = self.node, list[ast.AST]()
        for frame in self.frame.chain():
            found += (each for each in frame.module.ancestors(node) if isinstance(each, (ast.For, ast.While)))
            node = frame.site or node
        return found


class Frames:
    """Gives one frame for each way in which a function was called."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._frames: dict[tuple[object, ...], Frame] = {}
        self._nodes: dict[tuple[object, ...], tuple[Module, ast.AST] | None] = {}

    def spot(self, places: Sequence[Facts], op: str = "") -> Spot | None:
        """What a stack, innermost first, is running. None if no file on it can be read."""
        spot = None
        for place in reversed(places):
            if found := self.code(place, op if place is places[0] else ""):
                spot = Spot(self._frame(spot, *found), found[1])
        return spot

    def code(self, place: Facts, op: str = "") -> tuple[Module, ast.AST] | None:
        """The code at a place. Before Python 3.11 that is a whole line, and the operation may tell more."""
        key = place["path"], *place["start"], *place["end"], op
        if key not in self._nodes:
            self._nodes[key] = self._find(place, op)
        return self._nodes[key]

    def _find(self, place: Facts, op: str) -> tuple[Module, ast.AST] | None:
        span = to_span(place)
        module = self._project.module(span.path)
        around = module.statements_at(span.start.row) if module else []
        if module is None or not around:
            return None
        statement, source = around[-1], module.source
        parts = [each for each in scopes.own_nodes(statement) if isinstance(each, ast.expr)]
        ending = [each for each in parts if source.span(each).end == span.end]
        exact = [each for each in (*ending, statement) if source.span(each) == span]
        steps = (
            each for each in (*parts, statement) if isinstance(each, (ast.Call, ast.BinOp, ast.AugAssign))
        )
        fitting = [each for each in steps if op and writes(module, each, op)]
        if exact and not (isinstance(exact[0], ast.stmt) and isinstance(statement, (ast.Assign, ast.Return))):
            return module, exact[0]
        # A method that is called on a later line than its object is placed from its name on.
        methods = [each for each in ending if isinstance(each, ast.Call) and each.lineno < span.start.row]
        whole = getattr(statement, "value", None) or statement
        return module, methods[0] if methods else fitting[0] if len(fitting) == 1 else whole

    def _frame(self, caller: Spot | None, module: Module, node: ast.AST) -> Frame:
        definitions = [each for each in module.ancestors(node) if isinstance(each, scopes.DEFINITIONS)]
        definition = next((each for each in definitions if isinstance(each, _FUNCTIONS)), None)
        outer = caller.frame if caller else None
        # A comprehension, and a block that AutoGraph has translated, run as functions of their own.
        if outer and outer.module is module and (outer.function and outer.function.definition) is definition:
            return outer
        key = caller, module, definition
        if key not in self._frames:
            frame = self._frames[key] = Frame(module, Scope(module), None, outer, caller and caller.node)
            if definition is not None:
                site, holder = Elsewhere(frame, Context()), next(iter(definitions[1:]), None)
                cls = Class(site, holder, frame.scope) if isinstance(holder, ast.ClassDef) else None
                frame.function = Function(site, definition, frame.scope, cls)
        return self._frames[key]
