"""Builds the graph of values from TensorFlow's operations, conversions and function calls."""

from __future__ import annotations

import collections
import os
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from types import FrameType
from typing import Any

import numpy as np

from . import escapes, limits
from .graph import (
    ASSIGNED,
    CUT,
    ESCAPE,
    FLAT,
    FOREIGN,
    STATEMENT,
    STOPPED,
    Node,
    Recording,
    ancestors,
    descendants,
    in_order,
)
from .hostflow import HostFlow
from .makers import Makers, share_serial
from .patches import Patches, internal
from .stacks import Stack, capture, package_of, user_frames

_SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "VariableShape"})
_ASSIGNMENTS = ("AssignVariableOp", "AssignAdd", "AssignSub", "ResourceStridedSliceAssign", "ResourceScatter")
# These have a gradient function, but it gives None or zeros.
_FLAT_OPS = frozenset({"Round", "Rint", "Floor", "Ceil", "FloorDiv", "Sign"})
_FOREIGN_OPS = frozenset({"PyFunc", "PyFuncStateless", "TensorDataset", "TensorSliceDataset"})
_DIFFERENTIABLE = ("float", "bfloat", "complex", "resource", "variant")
_CONTROL_FLOW = frozenset({"If", "StatelessIf", "While", "StatelessWhile"})
_ESTIMATES = {"y_true": "y_pred", "labels": "logits"}  # the parameters by which a loss is known


class _Thread(threading.local):
    def __init__(self) -> None:
        self.tapes: tuple[Recording, ...] = ()
        self.busy = False


class Recorder:
    """While it is awake, gives each new tensor a node. Asleep, it leaves TensorFlow as it found it."""

    def __init__(self, fail: Callable[[Exception], None], idle: Callable[[int, Any], None]) -> None:
        """`idle` hears how many operations ran outside the watched tapes, and the graph if it was a call."""
        self.key = f"_tapefix_{os.urandom(4).hex()}"  # the attribute in which a tensor keeps its node
        self.thread = _Thread()
        self.host = HostFlow(fail, lambda: self.thread.tapes)
        self.escapes: collections.deque[Node] = collections.deque(maxlen=limits.SUSPECTS)
        self._cuts: collections.deque[Node] = collections.deque(maxlen=limits.INNER_CUTS)
        self.awake = False
        self._fail = fail
        self._idle = idle
        self._patches = Patches()
        self._tensor = internal("framework.tensor:Tensor")
        self._eager = internal("framework.ops:EagerTensor")
        self._variable = internal("ops.variables:Variable")
        self._flatten = internal("util.nest:flatten")

    def wake(self) -> None:
        """Start observing, in this thread too."""
        if not self.awake:
            self.awake = True
            wrap = self._patches.wrap
            wrap("framework.ops:_EagerTensorBase._numpy", self._around_numpy)
            wrap("framework.constant_op:convert_to_eager_tensor", self._around_convert)
            wrap("eager.record:record_operation", self._around_record)
            wrap(
                "eager.polymorphic_function.concrete_function:ConcreteFunction._call_flat", self._around_call
            )
            self._patches.on_buffer(self._eager, self._on_buffer)
        self._patches.on_ops(self._on_op)

    def sleep(self) -> None:
        """Take every hook off."""
        self.awake = False
        self._patches.undo()
        self.host.stop()
        self.escapes.clear()
        self._cuts.clear()

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> None:
        """Run a step of observation so that it is not observed itself and cannot hurt the program."""
        if self.thread.busy:
            return
        self.thread.busy = True
        try:
            action(*arguments)
        except Exception as error:
            self._fail(error)
        finally:
            self.thread.busy = False

    def is_tensor(self, value: Any) -> bool:
        """Whether this is an eager or a traced tensor."""
        return issubclass(type(value), self._tensor)

    def handle_of(self, value: Any) -> Any:
        """The tensor that stands for a variable of TensorFlow or Keras, or None for anything else."""
        if type(value).__module__.startswith("keras") and hasattr(value, "_value"):
            value = value._value
        if not issubclass(type(value), self._variable):
            return None
        if not hasattr(value, "_primary"):
            return value.handle
        # Each replica computes with a copy of its own, which counts as the same variable.
        handle = value._get_on_device_or_primary().handle
        share_serial(handle, value._primary.handle)
        return handle

    def known(self, value: Any) -> Node | None:
        """The node of a tensor, if it has one yet."""
        return getattr(value, self.key, None) if self.is_tensor(value) else None

    def root(self, value: Any) -> Node | None:
        """The node of a tensor, or of a variable whatever was assigned to it."""
        tensor = value if self.is_tensor(value) else self.handle_of(value)
        if tensor is None:
            return None
        if not hasattr(tensor, self.key):
            if isinstance(tensor, self._eager):
                made = Makers.of(tensor)
                setattr(tensor, self.key, Node("unseen", (), made and made.stack, dtype=tensor.dtype.name))
            else:
                self._recover(tensor)
        node: Node = getattr(tensor, self.key)
        return node

    def node(self, value: Any, frame: FrameType | None = None, stack: Stack | None = None) -> Node:
        """The node of any value that is used as a tensor."""
        if root := self.root(value):
            return root.current or root
        node = Node("constant", self.host.sources_of(value, frame), stack)
        if type(value) is np.ndarray:
            node.facts["array"] = weakref.ref(value)
        elif type(value) in (int, float) and not node.parents:
            node.facts["number"] = value
        return node

    def derive(self, op: str, outputs: Sequence[Any], parents: Sequence[Node], stack: Stack) -> list[Node]:
        """Record that the tensors among `outputs` were computed from `parents`."""
        nodes = []
        for output in filter(self.is_tensor, outputs):
            node = Node(op, parents, stack, tapes=self.thread.tapes, dtype=output.dtype.name)
            node.cut = _cut(node)
            self._attach(output, node)
            nodes.append(node)
        return nodes

    def _attach(self, tensor: Any, node: Node) -> None:
        node.dtype = tensor.dtype.name
        node.scalar = tensor.shape.num_elements() == 1
        setattr(tensor, self.key, node)

    def _recover(self, tensor: Any) -> None:
        """Give nodes to traced tensors whose making was not observed, from the graph that holds them."""
        pending = [tensor]
        while pending:
            top = pending[-1]
            inputs = [] if top.op.type in _SHAPE_OPS or top.op.type == "Merge" else list(top.op.inputs)
            if missing := [each for each in inputs if not hasattr(each, self.key)]:
                pending += missing
                continue
            pending.pop()
            if top.op.type in ("Placeholder", "Const"):
                inputs = [outer for outer, inner in getattr(top.graph, "captures", ()) if inner is top]
            parents = [self.node(each) for each in inputs]
            node = Node(top.op.type, parents, dtype=top.dtype.name)
            node.cut = _cut(node) if top.op.inputs else ""
            setattr(top, self.key, node)

    def _on_op(
        self, op: str, inputs: Any, attributes: Any, outputs: Any, graph: Any, frame: FrameType
    ) -> None:
        if not self.thread.busy and (inputs or graph is None):
            self.guarded(self._record_op, op, inputs, outputs, frame)

    def _record_op(self, op: str, inputs: Sequence[Any], outputs: Sequence[Any], frame: FrameType) -> None:
        stack = capture(frame)
        parents = [] if op in _SHAPE_OPS else self._inputs(op, inputs, frame, stack)
        if op.startswith(_ASSIGNMENTS):
            self._assign(op, inputs[0], parents, stack)
        elif op == "MakeIterator":
            self._assign(op, inputs[1], parents[::-1], stack)
        else:
            for node in self.derive(op, outputs, parents, stack):
                self._annotate(node, frame)
        if not self.thread.tapes:
            self._idle(1, None)

    def _annotate(self, node: Node, frame: FrameType) -> None:
        for parent in (each for each in node.parents if each.dtype == "resource"):
            (parent.parents[0] if parent.op == "assigned" else parent).used = node
        if not self.thread.tapes:
            return
        if estimate := self._estimate(frame):
            node.facts["estimate"] = estimate
        if node.cut and node.carries and node.dtype != "bool":
            self._cuts.append(node)
        if node.op in _CONTROL_FLOW and (outer := node.stack.frames):
            for inner in (each for each in self._cuts if each.stack.frames[1:][-len(outer) :] == outer):
                node.facts["inside"] = inner

    def _estimate(self, frame: FrameType | None) -> Node | None:
        """What a library's loss that is running compares with its labels."""
        found = None
        while frame is not None and package_of(frame.f_code.co_filename):
            parameters = frame.f_code.co_varnames[:4]
            for labels, estimate in _ESTIMATES.items():
                if labels in parameters and estimate in parameters:
                    found = self.known(frame.f_locals.get(estimate)) or found
            frame = frame.f_back
        return found

    def _inputs(self, op: str, inputs: Sequence[Any], frame: FrameType, stack: Stack) -> list[Node]:
        if all(hasattr(each, self.key) for each in inputs):
            return [self.node(each) for each in inputs]
        wrapper = ".gen_" in frame.f_globals.get("__name__", "")
        originals = original_inputs(op, frame.f_locals) if wrapper else []
        if len(originals) != len(inputs):
            return [self.node(each) for each in inputs]
        return [
            self.node(each if hasattr(each, self.key) else original, frame, stack)
            for each, original in zip(inputs, originals)
        ]

    def _assign(self, op: str, handle: Any, parents: list[Node], stack: Stack) -> None:
        variable = self.root(handle)
        assert variable is not None
        kept = variable if op == "AssignVariableOp" else parents[0]
        # An optimizer's update would tie every weight to every other, through the last step's loss.
        values = [value for value in parents[1:] if self.thread.tapes or not value.spent]
        if values and stack.api == "variable":
            variable.facts["initial"] = values[0]
            values = [value for value in values if value.carries]
        if values:
            written = Node(op, values, stack, tapes=self.thread.tapes, cut=ASSIGNED)
            kept = Node("assigned", [kept, written], stack, dtype="resource")
        variable.current = None if kept is variable else kept

    def _around_numpy(self, original: Any, tensor: Any) -> Any:
        frame = sys._getframe(2)
        if not escapes.only_shows(frame):
            self.guarded(self._escape, tensor, frame)
        elif frame.f_code.co_name == "__bool__" and self.thread.tapes and (tested := self.known(tensor)):
            self.host.untracked.append(Node(STATEMENT, [tested]))
        return original(tensor)

    def _on_buffer(self, tensor: Any) -> None:
        if not escapes.only_shows(frame := sys._getframe(2)):
            self.guarded(self._escape, tensor, frame)

    def _escape(self, tensor: Any, frame: FrameType) -> None:
        node = self.known(tensor)
        if not self.thread.tapes and not (node and node.carries):
            return
        stack = capture(frame)
        found = escapes.taker(stack, user_frames(frame)[0]) if stack.frames else None
        if found is None:
            return
        parents = [self.node(tensor)]
        if stack.api == "predict":
            parents += self._predicted_from(frame)
        escape = Node(
            ESCAPE, parents, stack, tapes=self.thread.tapes, cut=CUT, code=found[0], callee=found[1]
        )
        self.escapes.append(escape)
        self.host.escaped(escape, frame)

    def _predicted_from(self, frame: FrameType | None) -> list[Node]:
        """The inputs of the running `predict`, which reach the model through a dataset."""
        while frame is not None and frame.f_code.co_name not in ("predict", "predict_on_batch"):
            frame = frame.f_back
        return list(filter(None, map(self.root, self._flatten(frame.f_locals.get("x"))))) if frame else []

    def _around_convert(self, original: Any, value: Any, *args: Any, **kwargs: Any) -> Any:
        tensor = original(value, *args, **kwargs)
        if tensor is not value:
            self.guarded(self._enter, value, tensor, sys._getframe(2))
        return tensor

    def _enter(self, value: Any, tensor: Any, frame: FrameType) -> None:
        stack = capture(frame)
        if root := self.root(value):
            node = Node("Copy", [root.current or root], stack, tapes=self.thread.tapes, cut=CUT)
        else:
            node = self.node(value, frame, stack)
        self._attach(tensor, node)

    def _around_record(
        self, original: Any, op: str, outputs: Any, inputs: Any, *args: Any, **kwargs: Any
    ) -> Any:
        frame = sys._getframe(2)
        if op == "_copy" or frame.f_globals.get("__name__", "").endswith("custom_gradient"):
            self.guarded(
                lambda: self.derive("custom_gradient", outputs, [*map(self.node, inputs)], capture(frame))
            )
        return original(op, outputs, inputs, *args, **kwargs)

    def _around_call(self, original: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(function, *args, **kwargs)
        inputs = [
            each for part in (*args, *kwargs.values()) if isinstance(part, (list, tuple)) for each in part
        ]
        self.guarded(self._called, function.graph, inputs, result, sys._getframe(2))
        return result

    def _called(self, graph: Any, inputs: list[Any], result: Any, frame: FrameType) -> None:
        """Join the results of a `tf.function` to its arguments by a copy of its own graph."""
        stack, tapes = capture(frame), self.thread.tapes
        outputs = [each for each in self._flatten(result, expand_composites=True) if self.is_tensor(each)]
        parents = [self.node(each) for each in inputs]
        if len(inputs) != len(graph.inputs) or len(outputs) > len(graph.outputs):
            steps = self.derive("tf.function", outputs, parents, stack)
        else:
            entries, steps, exits = self._body(graph, len(outputs))
            copies = dict(zip(entries, parents))
            for step in steps:
                operands = [copies.get(each, each) for each in step.parents]
                where = step.stack if step.stack.frames else stack
                copy = copies[step] = Node(step.op, operands, where, tapes=tapes, cut=step.cut, **step.facts)
                copy.dtype, copy.spent = step.dtype, copy.spent or step.spent
            for output, inner in zip(outputs, exits):
                self._attach(output, Node("tf.function", [copies.get(inner, inner)], stack, tapes=tapes))
        if not tapes:
            self._idle(len(steps) + 1, graph)

    def _body(self, graph: Any, outputs: int) -> tuple[list[Node], list[Node], list[Node]]:
        """The nodes of a graph's inputs, of the steps from them to its first outputs, and of those."""
        if not hasattr(graph, self.key):
            entries = [node for node in map(self.root, graph.inputs) if node]
            exits, ends = [self.node(each) for each in graph.outputs[:outputs]], set(entries)
            steps = descendants(entries, ancestors(exits, ends=ends)) - ends
            setattr(graph, self.key, (entries, in_order(steps), exits))
        body: tuple[list[Node], list[Node], list[Node]] = getattr(graph, self.key)
        return body


def original_inputs(op: str, arguments: dict[str, Any]) -> list[Any]:
    """An operation's inputs, from the local names of the generated Python function that ran it.

    The fast path converts arrays and reads variables in C++, unobserved.
    """
    originals: list[Any] = []
    for value, is_list in zip(arguments.values(), _list_inputs(op)):
        originals += value if is_list else [value]
    return originals


def _cut(node: Node) -> str:
    """Why an operation stops the gradient, if it does."""
    if node.op == "StopGradient":
        return STOPPED
    if node.op in _FOREIGN_OPS:
        return "" if node.stack.api == "predict" else FOREIGN
    if node.op == "ReadVariableOp" or not any(
        each.dtype.startswith(_DIFFERENTIABLE) for each in node.parents
    ):
        return ""
    if node.stack.api == "constant":
        return CUT
    return FLAT if not node.dtype.startswith(_DIFFERENTIABLE) or _has_no_gradient(node.op) else ""


@cache
def _has_no_gradient(op: str) -> bool:
    try:
        return op in _FLAT_OPS or internal("framework.ops:_gradient_registry").lookup(op) is None
    except LookupError:
        return False


@cache
def _list_inputs(op: str) -> tuple[bool, ...]:
    """For each input of an operation, whether it is a list of tensors."""
    definition = internal("framework.op_def_registry:get")(op)
    return tuple(bool(arg.number_attr or arg.type_list_attr) for arg in getattr(definition, "input_arg", ()))
