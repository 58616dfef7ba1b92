"""Operators and TensorFlow's own calls, whose operands must now agree on a dtype."""

from __future__ import annotations

import ast
from dataclasses import replace

from tapefix.graph.nodes import Operator, operator_of
from tapefix.graph.values import Kind, Op, Role, Value
from tapefix.mapping import Declined, Table, translate
from tapefix.mapping.operands import Effect, Operand
from tapefix.mapping.tags import Tag
from tapefix.repair import aliases, bystanders, eager_steps, library_calls
from tapefix.repair.changes import Change, Replace, Wrap
from tapefix.repair.graph_index import place_of
from tapefix.repair.retyped import (
    FLOATS,
    HOST_KINDS,
    SYMBOLS,
    TENSOR_KINDS,
    Input,
    NoRepair,
    Rewrite,
    cast,
    is_keras_weight,
    old_dtype,
    one_dtype,
    tensor,
    widest,
)
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts import sources

_TESTS = (Operator.COMPARE, Operator.LOGIC)
_ARITHMETIC = frozenset({Tag.ADD, Tag.SUBTRACT, Tag.MULTIPLY, Tag.DIVIDE})
_WHOLE = ("int", "bool")


def operator(subgraph: Subgraph, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """An operator with an operand that has become a tensor, or that NumPy used to carry out."""
    inputs = [each for each in inputs if each.edge.role is not Role.WRITTEN]
    if _is_left_to_numpy(subgraph, value, inputs):
        return bystanders.operator(subgraph, value, inputs)
    if aliases.changes_in_place(value):
        aliases.require_sole_holder(subgraph, value)
    was_tensorflows = value.kind is Kind.TENSOR
    planar = all((each.now.rank or 0) >= 2 and each.now.kind != "sequence" for each in inputs)
    # TensorFlow's own `@` takes no vector.
    was_numpys = not was_tensorflows or any(each.promoted or each.now.rank == 1 for each in inputs)
    if operator_of(value) is Operator.MATMUL and was_numpys and not planar:
        return _matmul(table, value, inputs)
    changes, inputs = _as_tensors(table, value, inputs)
    if not any(each.is_tensor for each in inputs):
        return Rewrite(changes)
    casts, dtype = _agree(value, inputs)
    changes += casts
    firm = changes or any(each.is_tensor and not each.other_types for each in inputs)
    other_types = () if firm else tuple(other_type for each in inputs for other_type in each.other_types)
    if operator_of(value) in _TESTS and value.dtype in ("bool", None):
        dtype = "bool"
    unchanged = was_tensorflows and dtype in (value.dtype, None)
    return Rewrite(changes, None if unchanged else tensor(value, dtype, other_types))


def _is_left_to_numpy(subgraph: Subgraph, value: Value, inputs: list[Input]) -> bool:
    """Whether an operator is best given its old operands back, rather than made to work on tensors."""
    if subgraph.converts(value) or value.kind is Kind.TENSOR:
        return False
    tensors = [each for each in inputs if each.is_tensor]
    if operator_of(value) is not Operator.LOGIC and all(
        each.promoted and each.now.dtype in _WHOLE for each in tensors
    ):
        return True
    if operator_of(value) is Operator.COMPARE and _would_round_an_array(inputs):
        return True
    if isinstance(value.node, ast.AugAssign) and inputs[0].changed:
        return False
    # A branch that these arguments do not take may compute the loss for others.
    evaluations = subgraph.index.at[place_of(value)]
    untaken = all(each.context.untaken and each.context.recording for each in evaluations)
    known = all(each.promoted or each.edge.value.op is Op.PACK for each in inputs if each.changed)
    return known and not (subgraph.feeds(value) or untaken or operator_of(value) in _TESTS)


def _would_round_an_array(inputs: list[Input]) -> bool:
    """Whether a float64 array meets a narrower tensor, which would then be equal to what it only is near."""
    has_double = any(each.now.kind == "array" and each.now.dtype == "float64" for each in inputs)
    return has_double and any(each.promoted and each.now.dtype == "float32" for each in inputs)


def _matmul(table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    entry = table.lookup("numpy.matmul")
    if entry is None or not isinstance(value.node, ast.BinOp):
        raise NoRepair("`@=` with an operand of unknown rank has no TensorFlow form")
    return library_calls.translated(entry, value, dict(zip(("x1", "x2"), inputs, strict=True)))


def _as_tensors(table: Table, value: Value, inputs: list[Input]) -> tuple[list[Change], list[Input]]:
    """Stack lists of tensors, and convert a variable that an array would take over or `+=` cannot bind."""
    changes: list[Change] = []
    result = []
    for position, given in enumerate(inputs):
        template = ""
        unfit = inputs[0].now.kind == "array" if position else _is_unfit_on_the_left(value, inputs)
        if given.now.kind == "sequence" and _holds_tensor(given.now):
            entry = table.lookup("numpy.array")
            form = translate(entry, {"a": given.now}) if entry else Declined("a list cannot be stacked")
            if isinstance(form, Declined):
                raise NoRepair(form.reason)
            template, now = form.template.replace("{a}", "{it}"), form.result
        elif given.now.kind == "unknown" and _is_count_among_floats(value, given, inputs):
            template, now = "tf.cast({it}, tf.float32)", Operand("tensor", given.now.rank, "float32")
        elif given.now.kind == "variable" and unfit:
            template, now = "tf.convert_to_tensor({it})", given.now._replace(kind="tensor")
        if template and given.expr is not None:
            changes.append(Wrap(given.expr, template))
            now = now._replace(carries=given.now.carries, repeatable=False)
            given = replace(given, now=now, changed=True, other_types=())
        result.append(given)
    return changes, result


def _is_count_among_floats(value: Value, given: Input, inputs: list[Input]) -> bool:
    """Whether an operand is the `int(x)` of traced code, which may be a tensor that takes no float."""
    has_floats = operator_of(value) is Operator.DIVIDE or any(each.now.dtype == "float" for each in inputs)
    return has_floats and eager_steps.is_whole_tensor(given.edge.value)


def _is_unfit_on_the_left(value: Value, inputs: list[Input]) -> bool:
    """A variable has no `+=`, and one of Keras's takes the dtype of a wider array."""
    left, right = inputs[0], inputs[-1].now
    widens = left.changed and right.kind == "array" and right.dtype != left.now.dtype
    return isinstance(value.node, ast.AugAssign) or (widens and is_keras_weight(left.edge.value))


def _holds_tensor(operand: Operand) -> bool:
    return any(item.kind in TENSOR_KINDS or _holds_tensor(item) for item in operand.items)


def _anchor(inputs: list[Input]) -> Input:
    """The operand whose dtype the others take."""

    def standing(given: Input) -> tuple[int, ...]:
        now = given.now
        width = FLOATS.index(now.dtype) if now.dtype in FLOATS else -1
        floating = given.is_tensor and (
            width >= 0
            or (now.dtype is None and (now.carries or given.changed) and _is_taken_for_floats(given))
        )
        # A tensor that was one before decided the dtype then, and what follows relies on it.
        named = floating and (now.repeatable or now.dtype_code is not None)
        settled = (width >= 0 or (named and any(map(_is_widened, inputs)))) and not given.changed
        return floating, _is_complex(given), settled, now.carries, width, given.is_tensor

    return max(inputs, key=standing)


def _is_widened(given: Input) -> bool:
    return given.changed and given.now.dtype in ("float64", "complex128")


def _is_complex(given: Input) -> bool:
    return (given.now.dtype or "").startswith("complex")


def _agree(value: Value, inputs: list[Input]) -> tuple[list[Change], str | None]:
    """The casts that give an operator's operands one dtype, and that dtype."""
    anchor = _anchor(inputs)
    dtype = anchor.now.dtype
    if any(map(_is_complex, inputs)) and not _is_complex(anchor):
        dtype = "complex128" if dtype == "float64" else "complex64"
    elif _have_no_anchor(value, inputs):
        casts = [Wrap(each.expr, "tf.cast({it}, tf.float64)") for each in inputs if each.expr is not None]
        return list(casts), "float64"
    elif dtype in _WHOLE:
        integers = (
            all(each.now.dtype == "int" for each in inputs) and operator_of(value) is not Operator.DIVIDE
        )
        exact = (
            all(each.now.dtype in (*_WHOLE, None) for each in inputs) or operator_of(value) is Operator.LOGIC
        )
        if integers or (exact and operator_of(value) in (*_TESTS, Operator.FLOOR_DIVIDE)):
            return _same_integers(inputs), dtype
        dtype = "float32"
    else:
        return [cast(each, anchor) for each in inputs if each is not anchor and _differs(each, anchor)], dtype
    tensors = [each.expr for each in inputs if each.is_tensor and each.expr is not None]
    return [Wrap(code, f"tf.cast({{it}}, tf.{dtype})") for code in tensors], dtype


def _have_no_anchor(value: Value, inputs: list[Input]) -> bool:
    """Whether two tensors may not agree, though neither is sure to hold floats, as labels and their mean."""
    if len(inputs) != 2 or operator_of(value) is Operator.LOGIC or not any(each.changed for each in inputs):
        return False
    dtypes = {each.now.dtype if each.is_tensor else "" for each in inputs}
    return dtypes in ({None}, {None, "int"}) and not any(map(_is_taken_for_floats, inputs))


def _same_integers(inputs: list[Input]) -> list[Change]:
    """NumPy mixes integers of any widths, and which width a tensor has is not known."""
    mixed = len(inputs) == 2 and all(each.is_tensor and each.now.dtype != "bool" for each in inputs)
    if not mixed or not any(each.promoted for each in inputs):
        return []
    # `tf.argmax` gives int64.
    narrow = [each for each in inputs if not each.edge.value.function.endswith(("argmax", "argmin"))]
    return [Wrap(each.expr, "tf.cast({it}, tf.int64)") for each in narrow if each.expr is not None]


def _differs(given: Input, anchor: Input) -> bool:
    """Whether an operand might not be taken as it is beside the anchor."""
    now, wanted = given.now, anchor.now.dtype
    if now.kind in HOST_KINDS or now.kind == "sequence":
        return now.dtype == "bool"
    if now.dtype is not None and (wanted is not None or now.dtype in _WHOLE):
        return now.dtype != wanted
    if _is_widened(given) or _is_widened(anchor):
        return True
    if wanted is None and not anchor.now.repeatable and anchor.now.dtype_code is None:
        return False  # neither dtype is known, and TensorFlow converts whatever is not a tensor
    # Two tensors on the gradient's path are taken to agree, as they nearly always do.
    return not (given.is_tensor and (now.carries or (given.changed and _is_taken_for_floats(given))))


def _is_taken_for_floats(given: Input) -> bool:
    """Whether a tensor of unknown dtype has a gradient, or comes of floats and not of labels alone."""
    steps = sources.history(given.edge.value) if given.now.dtype is None else ()
    return given.now.carries or any(Tag.FORWARD in each.tags or each.dtype in FLOATS for each in steps)


def spelled_out(update: ast.AugAssign, changes: list[Change]) -> list[Change]:
    """`a += b` as `a = a + b`, if its left side has to be converted."""
    wraps = [change for change in changes if isinstance(change, Wrap) and change.node is update.target]
    if not wraps:
        return changes
    if type(update.op) not in SYMBOLS or isinstance(update.target, ast.Subscript):
        raise NoRepair("its left side needs a cast")
    left = "{a}"
    holes: dict[str, ast.expr] = {"a": update.target, "b": update.value}
    for wrap in wraps:
        left = wrap.template.replace("{it}", left)
        holes.update(wrap.holes)
    rest = [change for change in changes if change not in wraps]
    return [Replace(update, f"{{a}} = {left} {SYMBOLS[type(update.op)]} {{b}}", holes), *rest]


def tensorflow_call(value: Value, inputs: list[Input]) -> Rewrite:
    """A TensorFlow function, which used to convert an array to whatever dtype it needed."""
    data = [
        each
        for each in inputs
        if each.edge.role is Role.ARGUMENT and each.edge.effect not in (Effect.SHAPE, Effect.INDEX)
    ]
    changes = [change for given in data for change in one_dtype(given)]
    own_dtype = value.kind is not Kind.TENSOR or value.argument("dtype") is not None or value.dtype in _WHOLE
    floating = [each for each in data if each.is_tensor and each.now.dtype not in _WHOLE]
    if floating:
        anchor = _anchor(floating)
        dtype = anchor.now.dtype
        for position, given in enumerate(data if Tag.CASTS not in value.tags else ()):
            if given is not anchor and _misfits(value, given, anchor, leads=position < data.index(anchor)):
                changes.append(cast(given, anchor))
    else:
        lists = (each.now for each in data if each.changed and each.now.kind == "sequence")
        dtype = next((widest(each) for each in lists), None)
    same = own_dtype or dtype in (value.dtype, None) or (value.dtype or "").startswith("complex")
    return Rewrite(changes, None if same else tensor(value, dtype))


def _misfits(value: Value, given: Input, anchor: Input, leads: bool) -> bool:
    now, wanted = given.now, anchor.now.dtype
    arithmetic = not value.tags.isdisjoint(_ARITHMETIC)
    if given.is_tensor:
        if now.dtype in _WHOLE:
            return given.changed and arithmetic
        known = None not in (now.dtype, wanted) or _is_widened(given) or _is_widened(anchor)
        return (given.changed or anchor.changed) and known and now.dtype != wanted
    # An op takes its dtype from its first operand, even if that is an array or a number.
    if not (leads and anchor.changed) or given.edge.effect is not Effect.LIVE:
        return False
    if now.kind == "number":
        return arithmetic and (now.dtype != "float" or wanted != "float32")
    return now.kind == "array" and now.dtype != wanted and (now.dtype in FLOATS or arithmetic)


def absorbed(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """A layer or a loss, which casts its inputs; or `assign`, which no longer does."""
    given = inputs[0]
    if value.op is not Op.ASSIGN:
        return Rewrite()
    if subgraph.is_traced(value) or not given.promoted:
        return Rewrite([] if given.promoted else old_dtype(given))
    return Rewrite(bystanders.give_back(given, exact=False))
