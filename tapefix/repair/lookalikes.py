"""Data that passes for an array of real numbers, but may be a matrix, masked, labelled, or complex."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import lru_cache

from tapefix.graph.objects import Class, Instance
from tapefix.graph.values import Op, Value
from tapefix.mapping.operands import Effect
from tapefix.project import Module
from tapefix.repair.retyped import NoRepair, Retyped, Rewrite
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources
from tapefix.verdicts.steps import full_name, operation

_MATRICES = ("numpy.matrix", "numpy.mat", "numpy.asmatrix", "numpy.bmat")
_OTHER_ARRAYS = ("xarray.", "astropy.units.", "pint.", "unyt.", "quantities.", "polars.", "sparse.")
_COMPLEX = ("complex", "complex64", "complex128", "conj", "conjugate", "imag", "angle")
_PLAIN = ("values", "to_numpy", "array", "asarray", "filled", "tolist", "item", "float", "a", "a1", "data")


def adjustments(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The guesses that such data acts as a plain array would. Raises `NoRepair` for what surely does not."""
    for step in (each for each in subgraph.values if each in subgraph.path and each in after):
        if step.op not in (Op.CALL, Op.OPERATOR) or not subgraph.was_array(step) or _gives_plain_array(step):
            continue
        for edge in step.edges:
            if subgraph.carries(edge.value) or edge.effect not in (Effect.LIVE, Effect.CUT):
                continue
            makers = {each.entry.name for each in _made_by(edge.value) if each.entry is not None}
            if any(name in _MATRICES for name in makers):
                raise NoRepair("one operand is an `np.matrix`, whose operators mean other things", step)
            if any(name.startswith("numpy.ma.") for name in makers):
                raise NoRepair("one operand is a masked array, whose masked elements are left out", step)
            code = f"`{step.frame.module.code(edge.expr)}`" if edge.expr else "an operand"
            if any(name.startswith("pandas.") for name in makers):
                yield step, Rewrite(guess=f"that {code} acts as an array, though pandas skips missing values")
            kinds = list(sources.history(edge.value, _keeps_its_kind))
            if any(map(_holds_objects, kinds)):
                raise NoRepair("one operand is an array of objects, which needs `astype(float)` first", step)
            if any(map(_has_rules_of_its_own, kinds)):
                yield step, Rewrite(guess=f"that {code} acts as a plain array, though it is of another kind")
            is_real = not (after[step].now.dtype or "").startswith("complex")
            if is_real and edge.value.dtype is None and _may_be_complex(edge.value, step.frame.module):
                yield step, Rewrite(guess=f"that {code} holds no complex numbers")


def _made_by(data: Value) -> Iterator[Value]:
    """The steps whose kind of container some data may still have."""
    steps = sources.history(data, through=lambda each: not _gives_plain_array(each) and each.rank != 0)
    return (each for each in steps if not _gives_plain_array(each))


def _keeps_its_kind(step: Value) -> bool:
    return not _gives_plain_array(step) and step.rank != 0 and operation(step) != "astype"


def _has_rules_of_its_own(step: Value) -> bool:
    """Whether a step gives a subclass of `ndarray`, or an array with units or labelled axes."""
    is_subclass = isinstance(step, Instance) and step.cls is not None
    views = operation(step) == "view" and any(isinstance(edge.value, Class) for edge in step.edges)
    return is_subclass or views or full_name(step.callee or step).startswith(_OTHER_ARRAYS)


def _holds_objects(step: Value) -> bool:
    return step.op is Op.OPAQUE and any(
        each.expr and ast.unparse(each.expr) == "object" for each in step.edges
    )


def _may_be_complex(data: Value, module: Module) -> bool:
    """Whether data of unknown dtype is loaded or handed in, in a module that works with complex numbers."""
    unseen = (
        each for each in sources.history(data, through=lambda each: each.dtype is None) if each.dtype is None
    )
    is_unseen = any(
        each.op in (Op.GIVEN, Op.OPAQUE) or each.function.startswith("numpy.load") for each in unseen
    )
    return is_unseen and _has_complex_numbers(module)


@lru_cache(maxsize=8)
def _has_complex_numbers(module: Module) -> bool:
    literals = (node.value for node in ast.walk(module.tree) if isinstance(node, ast.Constant))
    return any(map(module.references, _COMPLEX)) or any(isinstance(each, complex) for each in literals)


def _gives_plain_array(step: Value) -> bool:
    return operation(step) in _PLAIN or step.op in (Op.WRAP, Op.MODEL, Op.DETACH)
