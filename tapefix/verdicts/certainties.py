"""Zero gradients and untrained variables that the source makes certain, whatever the data."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tapefix.graph.objects import Instance, Library
from tapefix.graph.values import Kind, Op, Value
from tapefix.project import Module
from tapefix.verdicts.paths import MAYBE, Paths

_ONLY_KERAS_3 = frozenset({"ops", "random", "Variable", "tree"})  # names in `keras`


def softmaxes_over_one_unit(paths: Paths) -> Iterator[Value]:
    """The layers and calls, between a source and the target, that take a softmax of a `Dense(1)`."""
    for value in paths.nodes:
        if paths.live[value] <= MAYBE or (value.callee is None and value.entry is None):
            continue
        if (dense := _one_unit(value)) and _is_softmax(dense.made.value(1, "activation")):
            yield dense
        elif (layer := _softmax_of_last_axis(value)) and value.edges:
            dense = _one_unit(value.subject.value.origin)
            yield from [layer] if dense and not _is_softmax(dense.made.value(1, "activation")) else []


def _layer(value: Value, name: str) -> Instance | None:
    layer = value.callee if value.op is Op.MODEL else None
    is_it = isinstance(layer, Instance) and layer.cls is None and layer.library.endswith(f".{name}")
    return layer if is_it and isinstance(layer, Instance) and layer.made.spread is None else None


def _one_unit(value: Value) -> Instance | None:
    dense = _layer(value, "Dense")
    return dense if dense and dense.made.const(0, "units") == 1 else None


def _is_softmax(activation: Value | None) -> bool:
    if isinstance(activation, Library):
        return activation.name.endswith(".softmax")
    return activation is not None and activation.const == "softmax"


def _softmax_of_last_axis(value: Value) -> Value | None:
    if layer := _layer(value, "Activation"):
        return layer if _is_softmax(layer.made.value(0, "activation")) else None
    if layer := _layer(value, "Softmax"):
        return layer if layer.made.get(0, "axis") is None else None
    is_plain = isinstance(value.node, ast.Call) and len(value.node.args) == 1 and not value.node.keywords
    is_tensorflow = value.function.startswith(("tensorflow.", "keras."))
    return value if is_plain and is_tensorflow and value.function.endswith(".softmax") else None


def unlisted_variables(paths: Paths) -> Iterator[tuple[Value, str]]:
    """Each `tf.Variable` that a Keras 3 layer holds and only computes with, and the attribute it is in."""
    if not any(source.op is Op.WEIGHTS for source in paths.sources):
        return
    for value in paths.nodes:
        layer, call = value.frame.receiver, value.node
        if value.kind is not Kind.VARIABLE or value.op is not Op.WRAP or not isinstance(call, ast.Call):
            continue
        if not isinstance(layer, Instance) or layer.cls is None or not layer.library.startswith("keras."):
            continue
        name = next((str(key) for key, held in layer.fields.items() if held.origin is value), "")
        module = value.frame.module
        is_tensorflows = module.imported(call.func) == "tensorflow.Variable"
        is_plain = is_tensorflows and value.trainable and value.changed is None
        if name and is_plain and _needs_keras_3(module) and _is_only_computed_with(module, name):
            yield value, name


def _needs_keras_3(module: Module) -> bool:
    names = {f"keras.{name}" for name in _ONLY_KERAS_3}
    read = (module.imported(node) for name in _ONLY_KERAS_3 for node in module.references(name))
    imported = (module.imported(ast.Name(name)) for name in module.imports)
    homes = (each.removeprefix("tensorflow.").split(".")[:2] for each in (*imported, *read))
    return any(".".join(home) in names for home in homes)


def _is_only_computed_with(module: Module, name: str) -> bool:
    """Whether an attribute is read in no function but `call`, so that nothing else can train it."""
    reads = (
        n for n in module.references(name) if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)
    )
    return all(
        any(isinstance(each, ast.FunctionDef) and each.name == "call" for each in module.ancestors(read))
        for read in reads
    )
