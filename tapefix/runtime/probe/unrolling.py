"""Computes a traced graph's values again, one operation at a time, without any effect on the program."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from . import limits
from .operations import READS, Operation
from .patches import internal
from .stacks import Stack

STACK, CALLEE, BOUND = "_tapefix_stack", "_tapefix_callee", "_tapefix_bound"  # kept on operations and graphs
_CAPTURED = "_tapefix_captured"
_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
_BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
_LOOPS = frozenset({"While", "StatelessWhile"})
NESTING = _CALLS | _BRANCHES | _LOOPS
_GIVEN = frozenset({"Placeholder", "PyFuncStateless", "EagerPyFunc"})
_DRAWS = ("Random", "TruncatedNormal", "Multinomial")
_seeds = random.Random(0)

Values = dict[int, Any]  # by the id of a traced tensor; an operation's id marks it as done


def is_given(op: Any) -> bool:
    """Whether an operation's outputs depend on more than its inputs, or computing them has an effect."""
    return op.type in _GIVEN or (op._is_stateful and op.type not in NESTING)


def is_variable(tensor: Any) -> bool:
    """Whether a tensor is a handle."""
    return bool(tensor.dtype.name == "resource")


def outer(tensor: Any) -> Any:
    """What the caller's graph, or the program, gives for a placeholder; None if that is not known."""
    graph = tensor.graph
    if not hasattr(tensor, _CAPTURED):
        # Kept, since a graph forgets its capture of a variable that was an argument.
        for outside, inside in getattr(graph, "captures", ()):
            setattr(inside, _CAPTURED, outside)
    bound = zip(getattr(graph, BOUND, ()), getattr(graph, "inputs", ()))
    return next((outside for outside, inside in bound if inside is tensor), getattr(tensor, _CAPTURED, None))


def outermost(handle: Any) -> Any:
    """The program's own handle of a variable, as far as a traced one leads back to it."""
    while not isinstance(handle, internal("framework.ops:EagerTensor")):
        found = handle.op.inputs[0] if handle.op.type == "Identity" else outer(handle)
        if found is None:
            break
        handle = found
    return handle


def upwards(tensors: Iterable[Any], inputs_of: Any) -> Iterator[Any]:
    """The operations behind some traced tensors, each after those whose outputs `inputs_of` asks for."""
    done: set[int] = set()
    pending = [(tensor.op, False) for tensor in tensors]
    while pending:
        op, ready = pending.pop()
        if ready:
            yield op
        elif id(op) not in done:
            done.add(id(op))
            pending += [(op, True), *((each.op, False) for each in reversed(list(inputs_of(op))))]


class Unrolling:
    """Collects the operations that it runs. `stored` has the values of variables, by their handles' ids."""

    def __init__(self, stored: dict[int, Any] | None) -> None:
        """With `stored` None, variables are read as they are now."""
        self.operations: list[Operation] = []
        self.whole = True
        self._stored = stored
        self._eager = internal("framework.ops:EagerTensor")
        self._execute = internal("eager.execute:quick_execute")
        self._context = internal("eager.context:context")()

    def evaluate(self, tensors: Sequence[Any], values: Values) -> list[Any]:
        """The values of traced tensors. Those in `values` are taken as they are, and the rest are added."""

        def is_known(op: Any) -> bool:
            return (
                id(op) in values or op.type not in NESTING and any(id(each) in values for each in op.outputs)
            )

        for op in upwards(tensors, lambda op: () if is_known(op) else op.inputs):
            if id(op) in values:
                continue
            was_given, values[id(op)] = is_known(op), op
            if not was_given:
                inputs = [values.get(id(each)) for each in op.inputs]
                results = zip(op.outputs, self._run(op, inputs, values))
                values.update((id(each), value) for each, value in results if value is not None)
            elif op.type != "Placeholder":
                outputs = [values[id(each)] for each in op.outputs if id(each) in values]
                self._note(op, None, [outermost(op.inputs[0])] if op.type in READS else [], outputs)
        return [values.get(id(each)) for each in tensors]

    def call(self, graph: Any, inputs: Sequence[Any], count: int | None = None) -> list[Any]:
        """The first `count` outputs of a function's graph."""
        values = {id(each): value for each, value in zip(graph.inputs, inputs)}
        return self.evaluate(graph.outputs[:count], values)

    def _note(self, op: Any, attributes: Any, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        if len(self.operations) >= limits.OPERATIONS:
            raise OverflowError(f"the step has more than {limits.OPERATIONS:,} operations")
        self.operations.append(Operation(op.type, attributes, inputs, outputs, getattr(op, STACK, Stack())))

    def _run(self, op: Any, inputs: list[Any], values: Values) -> Sequence[Any]:
        if op.type == "Placeholder":
            given = outer(op.outputs[0])
            is_traced = given is not None and not isinstance(given, self._eager)
            return self.evaluate([given], values) if is_traced else [given]
        if op.type in NESTING:
            results = self._enter(op, inputs)
            self.whole &= any(each is not None for each in results)
            return results
        if any(each is None for each in inputs):
            return ()
        if op.type == "Identity" and is_variable(op.inputs[0]):
            return inputs
        if op.type in READS or op.type == "VariableShape":
            return self._read(op, inputs)
        attributes = _attributes(op)
        if op.type.startswith(_DRAWS) and "seed" in attributes:
            attributes["seed"] = _seeds.randrange(1, 2**31)  # or it would draw from the program's own stream
        elif is_given(op):
            self.whole = False
            return ()
        flat = tuple(part for pair in attributes.items() for part in pair)
        if op.type == "Const":
            content = internal("framework.tensor_util:MakeNdarray")(op.get_attr("value"))
            outputs = [internal("framework.constant_op:constant")(content, op.outputs[0].dtype)]
        else:
            outputs = self._execute(op.type, len(op.outputs), inputs, flat, self._context) or []
        self._note(op, None if "_gradient_op_type" in op.node_def.attr else flat, inputs, outputs)
        return outputs

    def _read(self, op: Any, inputs: list[Any]) -> Sequence[Any]:
        arrays = internal("ops.array_ops")
        value = read_variable(inputs[0]) if self._stored is None else self._stored.get(id(inputs[0]))
        if value is None:
            self.whole = False
            return ()
        if op.type == "VariableShape":
            return [arrays.shape(value, out_type=op.outputs[0].dtype)]
        if op.type == "ResourceGather":
            value = arrays.gather(value, inputs[1], batch_dims=op.get_attr("batch_dims"))
        else:
            value = (
                arrays.identity(value) if op.type == "ReadVariableOp" else arrays.gather_nd(value, inputs[1])
            )
        self._note(op, None, inputs[:1], [value])
        return [value]

    def _enter(self, op: Any, inputs: list[Any]) -> Sequence[Any]:
        if op.type in _CALLS:
            return self.call(getattr(op, CALLEE), inputs, len(op.outputs)) if hasattr(op, CALLEE) else ()
        if op.type in _BRANCHES:
            if inputs[0] is None:
                return ()
            graphs, choice = internal("ops.cond_v2:get_func_graphs")(op), int(inputs[0].numpy())
            chosen = (
                int(not choice) if op.type.endswith("If") else choice if 0 <= choice < len(graphs) else -1
            )
            return self.call(graphs[chosen], inputs[1:])
        graph_of = internal("ops.while_v2:_get_graph")
        condition, body = graph_of(op, "cond", "_cond_graph"), graph_of(op, "body", "_body_graph")
        while (more := self.call(condition, inputs)[0]) is not None and more.numpy():
            inputs = self.call(body, inputs)
        return () if more is None else inputs


def read_variable(handle: Any) -> Any:
    """The value of the variable behind a handle, or None if it is the handle of something else."""
    variables = internal("ops.resource_variable_ops")
    described = variables.get_eager_safe_handle_data(handle)
    if described is None or len(described.shape_and_type) != 1:
        return None
    return variables.read_variable_op(handle, described.shape_and_type[0].dtype)


def _attributes(op: Any) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(each) for each in value]
        if hasattr(value, "unknown_rank"):
            return internal("framework.tensor_shape:TensorShape")(value)
        return getattr(value, "as_datatype_enum", value)

    return {name: plain(op.get_attr(name)) for name in op.node_def.attr if not name.startswith("_")}
