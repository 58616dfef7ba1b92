"""Calls of models on the gradient's path: `predict`, and what could not be followed."""

from __future__ import annotations

import ast

from tapefix.graph.nodes import ContainerType, container_of, name_of
from tapefix.graph.objects import Class, Instance, Library
from tapefix.graph.values import Kind, Op, Value
from tapefix.interpreter.functions import underlying
from tapefix.mapping.tags import Tag
from tapefix.repair import discards
from tapefix.repair.changes import Replace
from tapefix.repair.retyped import (
    Input,
    NoRepair,
    Rewrite,
    tensor,
)
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources


def predict(subgraph: Subgraph, value: Value, output: Input) -> Rewrite:
    """`model.predict(x)` as a call of the model."""
    node, model = value.node, value.callee
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        raise NoRepair("it is not called by name here")
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    batch = node.args[0] if node.args else keywords.get("x")
    if batch is None or isinstance(batch, ast.Starred):
        raise NoRepair("its arguments are not written out here")
    if "steps" in keywords and ast.unparse(keywords["steps"]) not in ("None", "1"):
        raise NoRepair("`steps=` has no counterpart in a call of the model")
    settings = (code for code in node.args[1:] if not isinstance(code, ast.Constant))
    if not isinstance(model, Instance) and any(settings):
        raise NoRepair("it takes further arguments, which a call of the model would drop")
    edges = (edge for step in discards.history(output.edge.value, bool) for edge in step.edges)
    if any(edge.expr is batch and _yields_batches(edge.value) for edge in edges):
        raise NoRepair("it is given a stream of batches, which a call of the model does not take")
    spelled, holes = ast.unparse(node.func.value), {"model": node.func.value, "x": batch}
    if _own_method(model, "make_predict_function"):
        raise NoRepair("the model has its own `make_predict_function`, which a call of it would skip")
    if _own_method(model, "predict_step"):
        guess = f"that `{spelled}.predict_step` takes all of `{ast.unparse(batch)}` as one batch"
        return Rewrite([Replace(node, "{model}.predict_step({x})", holes)], tensor(value, None), guess)
    template = "{model}({x}, training=False)" if _takes_training(model) else "{model}({x})"
    match node.func.value:
        case ast.Call(ast.Name("super")):
            template = template.replace("{model}", "{model}.__call__")
    if isinstance(model, Instance):
        guess = f"that `{ast.unparse(batch)}` is one batch" if _mixes_rows(output.edge.value, batch) else ""
    elif _defines_predict_step(subgraph):
        guess = f"that `{spelled}` has no `predict_step` of its own"
    else:
        guess = "" if _is_model(subgraph, model) else f"that `{spelled}` is a Keras model"
    return Rewrite([Replace(node, template, holes)], tensor(value, output.now.dtype), guess)


def _mixes_rows(output: Value, batch: ast.expr) -> bool:
    """Whether a model's own code reduces over the batch, which `predict` would have split."""

    def is_inside(step: Value) -> bool:
        return all(edge.expr is not batch for edge in step.edges)

    def reduces_rows(step: Value) -> bool:
        axis = step.argument("axis")
        reduces = "reduce_" in step.function or (step.op is Op.CALL and step.tags & {Tag.SUM, Tag.MAX})
        return bool(reduces) and (axis is None or axis.value.const == 0)

    reductions = filter(reduces_rows, sources.history(output, is_inside))
    return not all(is_inside(step) for each in reductions for step in sources.history(each, is_inside))


def _yields_batches(given: Value) -> bool:
    """Whether a model's input is a `tf.data` pipeline, a generator or an object that serves batches."""
    maker: Value | None = given.origin
    while maker is not None and maker.op in (Op.ATTRIBUTE, Op.OPAQUE, Op.GIVEN) and maker.entry is None:
        if isinstance(maker, Instance) and maker is given.origin:
            return True
        if name_of(maker) in ("next", "get_next", "get_single_element", "__next__"):
            return False
        maker = maker.callee or maker.owner
    is_pipeline = maker is not None and maker.function.startswith("tensorflow.data.")
    return is_pipeline or container_of(given) is ContainerType.ITERATOR


def _own_classes(model: Value | None) -> list[Class]:
    cls = model.cls if isinstance(model, Instance) else None
    return [base for base in (cls.order or [cls] if cls else []) if isinstance(base, Class)]


def _own_method(model: Value | None, name: str) -> bool:
    return any(name in base.frame.module.members(base.definition) for base in _own_classes(model))


def _defines_predict_step(subgraph: Subgraph) -> bool:
    """Whether a class in the files that ran overrides the step that `predict` runs."""
    modules = {frame.module for graph in subgraph.index.graphs for frame in graph.frames}
    modules |= {frame.module for frame in subgraph.frames}
    nodes = (node for each in modules if "predict_step" in each.source.text for node in ast.walk(each.tree))
    return any(isinstance(node, ast.FunctionDef) and node.name == "predict_step" for node in nodes)


def _takes_training(model: Value | None) -> bool:
    if not isinstance(model, Instance):
        return False
    own = (base.members.get("call") for base in _own_classes(model))
    function = next(filter(None, map(underlying, own)), None)
    return function is None or any(parameter.arg == "training" for parameter in function.definition.args.args)


def _is_model(subgraph: Subgraph, holder: Value | None) -> bool:
    """Whether an unknown object is one whose weights are differentiated."""
    return holder is not None and holder.weights in subgraph.index.asked


def unresolved(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """A call that was not followed, and that now gets a tensor where it got an array."""
    callee, node = value.callee, value.node
    retyped = any(given.promoted or (given.changed and given.now.items) for given in inputs)
    if Tag.CUSTOM in value.tags or not retyped:
        return Rewrite()
    if isinstance(callee, Library) or value.kind is Kind.FOREIGN:
        raise NoRepair("it is outside the project, and is not known to take tensors")
    trains = isinstance(node, ast.Call) and any(keyword.arg == "training" for keyword in node.keywords)
    maker = (callee.callee or callee.owner) if callee and callee.op is Op.OPAQUE else None
    spelled = value.frame.module.code(node.func if isinstance(node, ast.Call) else node)
    if _is_tensorflows(callee) and any(each.is_widened for each in inputs):
        return Rewrite(guess=f"that `{spelled}` takes a float64 tensor")
    if trains or isinstance(maker, Instance) or _is_model(subgraph, callee) or _is_tensorflows(callee):
        return Rewrite()
    return Rewrite(guess=f"that `{spelled}` takes a tensor and computes in TensorFlow")


def _is_tensorflows(method: Value | None) -> bool:
    """Whether a method is of an object that TensorFlow made, such as a `TensorArray` or a distribution."""
    while method is not None and method.op in (Op.ATTRIBUTE, Op.OPAQUE, Op.GIVEN):
        method = method.callee or method.owner
    return method is not None and method.entry is not None and not method.entry.host
