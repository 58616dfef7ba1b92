"""Calls on the gradient's path: NumPy's and Python's own, in the forms that the mapping has."""

from __future__ import annotations

import ast
import re
from collections.abc import Container

from tapefix.graph.nodes import EXTREMES, ContainerType, Operator, container_of, operator_of
from tapefix.graph.values import Kind, Op, Value
from tapefix.mapping import Declined, Entry, Table, Translation, names, translate
from tapefix.mapping.operands import UNKNOWN, Effect, Operand
from tapefix.repair import discards, handed_in, repetition, singularities
from tapefix.repair.aliases import is_new_array
from tapefix.repair.changes import Change, Define, Replace, Wrap
from tapefix.repair.graph_index import definition_of, place_of
from tapefix.repair.indices import counts_up, may_be_empty_list
from tapefix.repair.ranges import step_name
from tapefix.repair.retyped import (
    FLOATS,
    Input,
    NoRepair,
    Retyped,
    Rewrite,
    fit,
    one_dtype,
    tensor,
    widest,
)
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.steps import operation

_UNTYPED = (Kind.UNKNOWN, Kind.FOREIGN)
_MAKE_COMPLEX = (
    "complex",
    "eig",
    "eigvals",
    "stft",
    *(f"{a}fft{b}" for a in ("", "i", "r") for b in ("", "2d", "3d")),
)
_MAGNITUDES = {"complex64": "float32", "complex128": "float64"}
_MAKE_REAL = ("abs", "real", "imag", "angle", "irfft", "irfft2d", "irfft3d", "inverse_stft", "var", "std")


def translated(
    entry: Entry, value: Value, inputs: dict[str, Input], singular: Container[str] = ()
) -> Rewrite:
    """A step in the form that the mapping has for it. The `singular` operands may be at such a point."""
    form, guess = _form(entry, inputs, singular)
    holes = {name: given.expr for name, given in inputs.items() if given.expr is not None}
    missing = any(f"{{{name}}}" in form.template for name in inputs.keys() - holes.keys())
    if missing or not isinstance(value.node, ast.expr):
        raise NoRepair("its arguments are not written out here")
    change = Replace(value.node, form.template, holes)
    passed = inputs.get(form.template.strip("{}"))
    if passed is not None and all(other_type.kind == "number" for other_type in passed.other_types):
        return Rewrite([change], Retyped(form.result, passed.other_types), guess)
    casts: list[Change] = []
    for name, code in holes.items():
        given = inputs[name]
        if (
            given.now.dtype in FLOATS
            and given.other_types
            and (given is passed or not fit(given.other_types, given.now.dtype))
        ):
            casts.append(Wrap(code, f"tf.cast({{it}}, tf.{given.now.dtype})"))
        elif given is passed:
            casts.append(Wrap(code, "tf.convert_to_tensor({it})"))
    if "keepdims" in holes and inputs["keepdims"].now.dtype != "bool":  # NumPy takes any truth value
        casts.append(Wrap(holes["keepdims"], "bool({it})"))
    casts += [Wrap(code, "list({it})") for name, code in holes.items() if _is_iterator(inputs[name])]
    changes = [change] if casts else repetition.with_one_cast(value, change)
    return Rewrite([*_helpers(form), *casts, *changes], Retyped(form.result), guess)


def _helpers(form: Translation) -> list[Change]:
    return [Define(*helper) for helper in form.helpers]


def _form(entry: Entry, inputs: dict[str, Input], singular: Container[str]) -> tuple[Translation, str]:
    """The plainest form that still reads every setting; or else one for the values seen. And its guesses."""
    operands = {
        name: _operand(given)._replace(clear=_is_clear(given, entry.signature.parameter_of(name) in singular))
        for name, given in inputs.items()
    }
    seen = {n: operands[n]._replace(const=each.was.const) for n, each in inputs.items() if _is_setting(each)}
    form = translate(entry, operands | seen)
    dropped = [] if isinstance(form, Declined) else [n for n in seen if f"{{{n}}}" not in form.template]
    if isinstance(form, Declined) or dropped:
        general = translate(entry, operands | {name: operands[name]._replace(const=UNKNOWN) for name in seen})
        if not isinstance(general, Declined):
            form, dropped = general, []
    if isinstance(form, Declined):
        raise NoRepair(form.reason)
    spelled = {name: ast.unparse(given.expr) if given.expr else name for name, given in inputs.items()}
    guesses = [re.sub(r"\{(\w+)\}", lambda hole: spelled.get(hole[1], hole[1]), form.guess)]
    guesses += [f"that `{spelled[name]}` stays {seen[name].const!r}" for name in dropped]
    takes_complex = entry.fields.get("takes") == "anything" or (
        entry.fields.get("complex") and len(inputs) == 1
    )
    unsure = [name for name, each in inputs.items() if not takes_complex and _may_be_complex(each)]
    guesses += [f"that `{spelled[name]}` holds real numbers" for name in unsure]
    return form, " and ".join(filter(None, guesses))


def _is_clear(given: Input, may_be_singular: bool) -> bool:
    """Whether an operand stays clear of the call's singular points, or an index of the negative numbers."""
    if given.edge.effect is Effect.INDEX:
        return all(counts_up(each) and not may_be_empty_list(each) for each in given.values)
    return not may_be_singular


def _may_be_complex(given: Input) -> bool:
    """Whether an operand of unknown dtype comes from complex numbers, by steps that keep them so."""

    def passes(step: Value) -> bool:
        return step.dtype is None and step.op is not Op.MODEL and step_name(step) not in _MAKE_REAL

    untyped = given.values if given.now.dtype is None else ()
    steps = (step for value in untyped for step in discards.history(value, passes))
    return any((step.dtype or "").startswith("complex") or step_name(step) in _MAKE_COMPLEX for step in steps)


def _is_setting(given: Input) -> bool:
    """Whether an argument is a name of the user's whose value was seen, but may be changed one day."""
    code, value = given.expr, given.edge.value
    if code is None or given.now.literal or given.was.const is UNKNOWN:
        return False
    code = code.operand if isinstance(code, ast.UnaryOp) else code
    of_a_library = value.kind is Kind.OBJECT or names.constant(
        handed_in.library_name(value.frame.module, code)
    )
    return not of_a_library and not (isinstance(code, ast.Attribute) and code.attr in ("dtype", "ndim"))


def _operand(given: Input) -> Operand:
    now = given.now
    options = discards.history(given.edge.value, lambda each: each.op is Op.JOIN)
    if not now.carries and now.const is UNKNOWN and any(each.const is None for each in options):
        return Operand(repeatable=now.repeatable)
    return now._replace(dtype_code=f"tf.{now.dtype}") if given.other_types and now.dtype in FLOATS else now


def host_call(subgraph: Subgraph, table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """A NumPy, SciPy or `math` call."""
    entry, node = value.entry, value.node
    assert entry is not None
    if entry.name == "numpy.ndarray.reshape" and _unpacks_arguments(node):
        return _reshaped(value, inputs[0])
    if _unpacks_arguments(node):
        raise NoRepair("its arguments are unpacked with `*`, so they cannot be checked")
    named = {given.edge.parameter: given for given in inputs if given.edge.parameter}
    is_due = subgraph.on_path(value) or not subgraph.seeds.isdisjoint(subgraph.index.at[place_of(value)])
    if not is_due and not any(given.is_tensor or given.now.items for given in named.values()):
        return Rewrite()
    _require_known_uses(subgraph, value)
    if "out" in named and named["out"].now.const is not None and not is_new_array(named["out"].edge):
        raise NoRepair("`out=` has no TensorFlow form")
    if isinstance(node, ast.Subscript):
        return _joined(table, value, inputs[0])
    if entry.name == "numpy.sum" and _is_iterator(inputs[0]):
        raise NoRepair("NumPy hands an iterator to Python's own `sum`, or refuses it")
    if (part := _one_result(table, value, named)) is not None:
        return part
    singular = singularities.singular_operands(subgraph, value)
    form, guess = _form(entry, named, singular)
    swap = handed_in.mapped(value, form.template, named)
    if swap is None and handed_in.is_handed_in(value):
        swap = handed_in.at_its_mention(subgraph, table, value, form.template, list(named))
    if swap is None:
        rewrite = translated(entry, value, named, singular)
    else:
        rewrite = Rewrite([*_helpers(form), swap], Retyped(form.result), guess)
    if value.function.endswith(".tolist") and value.rank:
        rewrite.result = tensor(value, inputs[0].now.dtype)
    return rewrite


def _require_known_uses(subgraph: Subgraph, call: Value) -> None:
    """A result of unknown type was not followed as an array, so only plain steps to the target may use it."""
    if call.kind not in _UNTYPED or call.length is not None or call.function.endswith(".tolist"):
        return
    for user in subgraph.index.descendants(call, lambda each: each.kind in (*_UNTYPED, Kind.SEQUENCE))[1:]:
        if user.op is Op.OPAQUE or not (subgraph.on_path(user) or user.op in (Op.HOLD, Op.ELEMENT, Op.PACK)):
            raise NoRepair("the type of its result is not known well enough to keep its other uses working")


def _joined(table: Table, value: Value, parts: Input) -> Rewrite:
    """`np.c_[a, b]` or `np.r_[a, b]`."""
    ranks = {item.rank for item in parts.now.items}
    if value.function.endswith("c_"):
        name = "column_stack" if ranks <= {1, 2, None} else ""
    else:
        name = "hstack" if ranks <= {0, 1} else "" if {0, None} & ranks else "concatenate"
    plain = isinstance(parts.expr, ast.Tuple) and all(item.kind != "other" for item in parts.now.items)
    entry = table.lookup(f"numpy.{name}") if name and plain else None
    if entry is None:
        raise NoRepair("it has no TensorFlow form with these parts")
    return translated(entry, value, {entry.bind(1, ()).names[0]: parts})


def _reshaped(call: Value, whole: Input) -> Rewrite:
    """`a.reshape(-1, *sizes)`, whose arguments are all sizes."""
    node = call.node
    if not isinstance(node, ast.Call) or node.keywords or whole.expr is None:
        raise NoRepair("its arguments are unpacked with `**`, so they cannot be checked")
    holes, sizes = {"x": whole.expr}, []
    for n, code in enumerate(node.args):
        holes[f"size{n}"] = code.value if isinstance(code, ast.Starred) else code
        sizes.append(f"{'*' * isinstance(code, ast.Starred)}{{size{n}}}")
    change = Replace(node, f"tf.reshape({{x}}, [{', '.join(sizes)}])", holes)
    return Rewrite([change], tensor(call, whole.now.dtype))


def _one_result(table: Table, call: Value, inputs: dict[str, Input]) -> Rewrite | None:
    """A call such as `np.linalg.svd`, where only one of its results is read and that one has a form."""
    holder = call.frame.module.parents[call.node]
    binding: dict[str, ast.expr] = {}
    match holder:
        case ast.Subscript(call.node, ast.Constant(int(position))):
            key = str(position)
        case ast.Attribute(call.node, attribute):
            key = attribute
        case ast.Assign([ast.Tuple(targets)]) if len(read := _read_names(call, targets)) == 1:
            if any(isinstance(each, ast.Starred) for each in targets[: targets.index(read[0]) + 1]):
                return None
            key, binding = str(targets.index(read[0])), {"result": read[0]}
        case _:
            return None
    entry = table.lookup(f"{call.function}.{key}")
    if entry is None or not entry.listed or not entry.forms:
        return None
    rewrite = translated(entry, call, inputs, entry.singular)
    *casts, change = rewrite.changes
    assert isinstance(change, Replace) and rewrite.result is not None
    template = f"{{result}} = {change.template}" if binding else change.template
    results = Operand("sequence", items=(rewrite.result.now,))
    return Rewrite(
        [*casts, Replace(holder, template, {**change.holes, **binding})], Retyped(results), rewrite.guess
    )


def _read_names(call: Value, targets: list[ast.expr]) -> list[ast.expr]:
    """The targets of an assignment, without the plain names that nothing reads."""
    nodes = ast.walk(definition_of(call.frame))
    loaded = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    named = ((target, target.value if isinstance(target, ast.Starred) else target) for target in targets)
    return [target for target, name in named if not isinstance(name, ast.Name) or name.id in loaded]


def _unpacks_arguments(code: ast.AST) -> bool:
    if not isinstance(code, ast.Call):
        return False
    return any(isinstance(each, ast.Starred) for each in code.args) or not all(k.arg for k in code.keywords)


def builtin(table: Table, value: Value, inputs: list[Input]) -> Rewrite:
    """Python's `sum`, `max`, `min`, `abs` or `pow`."""
    first, node, operator = inputs[0], value.node, operator_of(value)
    if isinstance(node, ast.Call) and not node.keywords and not _unpacks_arguments(node) and first.expr:
        # The builtins would return a bare constant, with no gradient, whenever that wins.
        if operator in EXTREMES and len(inputs) > 2:
            return _extreme_of_many(value, node, inputs)
        if operator in EXTREMES and not _is_iterator(first):
            entry = table.lookup(f"numpy.{operation(value)}{'imum' if len(inputs) == 2 else ''}")
            assert entry is not None
            return translated(entry, value, dict(zip(entry.bind(len(inputs), ()).names, inputs, strict=True)))
        if operator is Operator.SUM and len(inputs) == 1 and first.is_tensor:
            template = "tf.reduce_sum({x})" if first.now.rank == 1 else "tf.reduce_sum({x}, axis=0)"
            if first.now.dtype == "bool":
                template = template.replace("{x}", "tf.cast({x}, tf.int32)")
            dtype = "int" if first.now.dtype == "bool" else first.now.dtype
            return Rewrite([Replace(node, template, {"x": first.expr})], tensor(value, dtype))
    if casts := one_dtype(first):
        return Rewrite(casts, tensor(value, widest(first.now)))
    anchor = next((each for each in inputs if each.changed), first)
    dtype = anchor.now.dtype
    dtype = _MAGNITUDES.get(dtype or "", dtype) if operation(value) == "abs" else dtype
    same = value.kind is Kind.TENSOR and dtype == value.dtype
    return Rewrite(result=None if same else tensor(value, dtype, anchor.other_types))


def _is_iterator(given: Input) -> bool:
    return container_of(given.edge.value) in (ContainerType.ITERATOR, ContainerType.DICT)


def _extreme_of_many(value: Value, call: ast.Call, inputs: list[Input]) -> Rewrite:
    dtypes = {each.now.dtype for each in inputs if each.is_tensor}
    if len(dtypes) > 1:
        raise NoRepair("its operands have different dtypes")
    holes = {f"x{n}": code for n, code in enumerate(call.args)}
    template = f"tf.reduce_{operation(value)}([{', '.join(f'{{{name}}}' for name in holes)}])"
    return Rewrite([Replace(call, template, holes)], tensor(value, next(iter(dtypes), None)))
