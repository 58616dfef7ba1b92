"""Unknown objects that are used as a model, a distribution or a strategy is."""

from __future__ import annotations

from tapefix import limits
from tapefix.graph.nodes import name_of
from tapefix.graph.objects import Call, Instance
from tapefix.graph.values import FORWARD, Kind, Op, Value
from tapefix.interpreter import calls, containers, functions, hooks, unresolved
from tapefix.interpreter.machine import Machine
from tapefix.libraries import keras_weights
from tapefix.libraries.keras_state import KerasState
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag

_FORWARD_METHODS = ("call", "__call__", "forward", "encode", "decode")
_DISCRETE = (".Bernoulli", ".Categorical", ".OneHotCategorical", ".Multinomial", ".Binomial", ".Poisson")


@hooks.unresolved_result
def _describe(m: Machine, callee: Value, given: Call) -> hooks.UnseenResult | None:
    is_unseen = callee.kind is Kind.UNKNOWN and callee.op in unresolved.UNSEEN_OBJECTS and given.arguments
    # What has its weights asked for is a model, whose output has Keras's usual dtype.
    models = callee.frame.module.owners("trainable_variables", "trainable_weights") if is_unseen else ()
    dtype = m.floatx if name_of(callee) in models else None
    if name_of(callee) == "sample" and callee.edges:
        is_discrete = callee.owner is not None and callee.owner.function.endswith(_DISCRETE)
        return hooks.UnseenResult(frozenset({Tag.SAMPLES}), dtype, flat=is_discrete)
    return hooks.UnseenResult(FORWARD, dtype) if is_unseen else None


@hooks.variables_behind
def _weights_behind(m: Machine, callee: Value, given: Call) -> list[Value]:
    found: list[Value] = []
    holder: Value | None = callee
    # Outside a tape, only what is plainly a forward pass is taken to have used the weights.
    outside = (2 if name_of(callee) in _FORWARD_METHODS else 1) if given.positional else 0
    has_data = any(value.const is UNKNOWN for value, _ in given.arguments)
    for _ in range(limits.OWNERS if m.context.recording else outside):
        if holder is None or holder.kind not in (Kind.UNKNOWN, Kind.OBJECT):
            break
        if holder.kind is Kind.UNKNOWN or (isinstance(holder, Instance) and holder.cls is None):
            found += keras_weights.of(m, holder)
            m.state(KerasState).fed.update([holder.id] if has_data else ())
        elif isinstance(holder, Instance) and holder.library and m.context.recording:
            found.append(keras_weights.own(m, holder))
        holder = holder.owner
    return found


@hooks.unknown_call
def _run_replica(m: Machine, callee: Value, given: Call) -> Value | None:
    """`strategy.run(step, args=...)`."""
    function, arguments = given.value(0, "fn"), given.get(1, "args")
    is_method = callee.owner is not None and callee.op not in (Op.INDEX, Op.ELEMENT)
    if function is None or not (name_of(callee) == "run" and is_method and functions.underlying(function)):
        return None
    values, exact = containers.contents(m, arguments, given.node) if arguments else ((), True)
    return calls.call(
        m, function, Call.of(given.node, *values) if exact else Call(given.node, spread=m.given(given.node))
    )
