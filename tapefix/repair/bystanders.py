"""Users of a former array or float that are not on the gradient's path: they keep what they had."""

from __future__ import annotations

import ast
import zlib
from collections.abc import Sequence

from tapefix.graph.nodes import ContainerType, Handover, Purpose, container_of, handover_of, purpose_of
from tapefix.graph.values import Op, Role, Value
from tapefix.interpreter.library import is_numeric
from tapefix.mapping import Entry
from tapefix.mapping.operands import Effect, Operand
from tapefix.mapping.tags import Tag
from tapefix.repair import aliases
from tapefix.repair.changes import Change, Define, Insert, Replace, Wrap
from tapefix.repair.retyped import HOST_KINDS, Input, NoRepair, Retyped, Rewrite, tensor
from tapefix.repair.subgraph import Subgraph

_PYTHON_TYPES = {"int": "int", "bool": "bool"}
_REARRANGES = (Tag.RESHAPES, Tag.GATHERS, Tag.SAMPLES, Tag.MUTATES)
_PLAIN_OPTIONS = frozenset({"x2", "b", "axis", "keepdims", "dtype", "ord", "ddof"})
_WITHOUT_TENSORS = '''def {name}(nest):
    """The same lists, tuples and dicts, with each tensor's value in its place."""
    values = [{old} if tf.is_tensor(value) else value for value in tf.nest.flatten(nest)]
    return tf.nest.pack_sequence_as(nest, values)
'''


def _old_type(was: Operand, now: Operand, hole: str, certain: bool, exact: bool) -> str:
    """Code that gives a tensor its old type. Unless `certain`, it may still have that type.

    With `exact` a float64 comes back too: only that kind of NumPy scalar is a float, which `json` needs.
    """
    if was.kind == "number":
        return f"{_PYTHON_TYPES.get(was.dtype or '', 'float')}({hole})"
    widens = exact and was.dtype == "float64" != now.dtype
    if was.dtype in ("float16", "float32") and now.dtype == "float64":
        return f"np.{was.dtype}({hole})" if was.rank == 0 else f"np.asarray({hole}, np.{was.dtype})"
    if was.rank == 0 and (widens or (exact and was.dtype is None and now.dtype != "float64")):
        return f"np.float64({hole})"
    if certain:
        return f"{hole}.numpy().astype(np.float64)" if widens else f"{hole}.numpy()"
    array = f"np.asarray({hole}, np.float64)" if widens else f"np.asarray({hole})"
    return array if was.rank else f"{array}[()]"


def as_array(given: Input, exact: bool) -> list[Change]:
    """The change that makes an operand fit for a use that only an array or a number has."""
    if not given.changed or not given.is_tensor:
        return []
    if given.expr is None:
        raise NoRepair("it needs an array, and its argument is not written out here")
    return [Wrap(given.expr, _old_type(given.was, given.now, "{it}", not given.other_types, exact))]


def give_back(given: Input, exact: bool = True) -> list[Change]:
    """The change that hands an operand over as what it was."""
    if given.edge.value.op is Op.PACK:
        return _give_back_items(given, exact)
    return as_array(given, exact) if given.promoted else []


def _leaves(was: Operand, now: Operand) -> list[tuple[Operand, Operand]]:
    if not was.items:
        return [(was, now)]
    return [leaf for pair in zip(was.items, now.items, strict=False) for leaf in _leaves(*pair)]


def _give_back_items(given: Input, exact: bool) -> list[Change]:
    leaves = _leaves(given.was, given.now)
    promoted = [(was, now) for was, now in leaves if was.kind in HOST_KINDS and now.kind not in HOST_KINDS]
    if not promoted:
        return []
    if given.expr is None:
        raise NoRepair("it needs arrays, and its argument is not written out here")
    certain = not given.other_item_types
    forms = {_old_type(was, now, "value", certain, exact) for was, now in promoted}
    scalars = all(was.rank == 0 for was, _ in promoted)
    old = forms.pop() if len(forms) == 1 else "float(value)" if scalars else "np.asarray(value)"
    flat = len(promoted) == len(leaves) and not any(item.items for item in given.was.items)
    if flat and container_of(given.edge.value) is ContainerType.LIST:
        return [Wrap(given.expr, f"[{old} for value in {{it}}]")]
    if flat and container_of(given.edge.value) is ContainerType.DICT:
        return [Wrap(given.expr, f"{{key: {old} for key, value in {{it}}.items()}}")]
    if any(was.kind == "tensor" for was, _ in leaves):
        old = "value.numpy()"
    name = f"without_tensors__{zlib.crc32(old.encode()):x}"
    return [Define(name, _WITHOUT_TENSORS.format(name=name, old=old)), Wrap(given.expr, f"{name}({{it}})")]


def hold(subgraph: Subgraph, value: Value, given: Input) -> Rewrite:
    """A value that is passed, returned or stored."""
    if not given.changed:
        return Rewrite()
    passes_on = Rewrite(result=Retyped(given.now, given.other_types))
    if value.context.traced and _outlives_the_trace(value):
        readers = subgraph.index.descendants(value, lambda user: user.op in (Op.PACK, Op.JOIN))[1:]
        if any(not reader.context.traced for reader in readers):
            raise NoRepair(
                "it keeps a value that outlives the traced function, which should return it instead"
            )
        if not readers and given.promoted:
            passes_on.guess = f"that nothing reads `{value.frame.module.code(value.node)}` after the trace"
    if handover_of(value) is Handover.RETURNED and given.now.dtype == "float64":
        readers = subgraph.index.descendants(value, lambda user: user.op in (Op.HOLD, Op.JOIN))
        taker = next(filter(_takes_one_dtype, readers), None)
        if taker and (narrowed := as_float32(taker, given)):
            return narrowed
    if (
        subgraph.converts(value)
        or subgraph.is_alternative(value)
        or given.expr is None
        or value.origin in subgraph.targets
    ):
        return passes_on
    # What still goes into the loss, as a mask or a constant, may as well stay a tensor.
    if subgraph.feeds(value) and not _stays_detached(subgraph, value):
        return passes_on
    wanted = subgraph.is_wanted_as_tensor(value)
    changes = [] if wanted else give_back(given, exact=not subgraph.is_only_shown(value))
    return Rewrite(changes) if changes else passes_on


def _takes_one_dtype(step: Value) -> bool:
    """Whether a library puts a function's result beside others: among Keras's losses, or in `tf.cond`."""
    if step.op is Op.JOIN:
        return step.context.traced and isinstance(step.node, ast.Call) and _is_tensorflows(step, step.node)
    return Tag.PENALTY in step.tags and not step.subject.expr


def _is_tensorflows(step: Value, call: ast.Call) -> bool:
    return step.frame.module.imported(call.func).startswith(("tensorflow.", "keras."))


def as_float32(taker: Value, given: Input) -> Rewrite | None:
    """The cast of what a library would put beside float32 tensors, as it could a NumPy scalar."""
    if not given.is_widened or taker.dtype == "float64" or not given.expr:
        return None
    return Rewrite([Wrap(given.expr, "tf.cast({it}, tf.float32)")], tensor(given.edge.value, "float32"))


def _outlives_the_trace(held: Value) -> bool:
    """Whether a traced value is put where eager code could read it, and would find a placeholder."""
    if handover_of(held) not in (Handover.STORED, Handover.ATTRIBUTE):
        return False
    match held.frame.module.statement_of(held.node):
        case ast.Assign([ast.Subscript(ast.Name(name))]) | ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            container = held.frame.scope.names.get(name)
            if container is not None and container.context.traced:
                return False
    return True


def _stays_detached(subgraph: Subgraph, value: Value) -> bool:
    """Whether a value relied on a cut in a helper, which the repair removes for another caller."""
    callers = set(value.origin.frame.chain())
    return any(cut.frame in callers and cut.id <= value.id and subgraph.on_path(cut) for cut in subgraph.kept)


def element(subgraph: Subgraph, value: Value, whole: Input) -> Rewrite | None:
    """Iterating over a former array for other ends than the loss. None if the items stay tensors."""
    if subgraph.converts(value) or subgraph.feeds(value) or not whole.promoted or whole.expr is None:
        return None
    holder = value.frame.module.parents.get(whole.expr)
    if any(user.node is holder and user in subgraph.path for user in subgraph.index.users(whole.edge.value)):
        return None  # as for the `key` of a `max` that is on the path
    return Rewrite(give_back(whole, exact=not subgraph.is_only_shown(value)))


def use(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """Formatting, a type test, or a question about size or dtype."""
    node, given, purpose = value.node, inputs[0], purpose_of(value)
    if purpose is Purpose.SIZE and isinstance(node, ast.Attribute):
        template = "np.size({x})" if given.other_types else "{x}.shape.num_elements()"
        retyped = given.changed and given.was.kind != "tensor"
        return Rewrite([Replace(node, template, {"x": node.value})] if retyped else [])
    if purpose is Purpose.DTYPE:
        parent = value.frame.module.parents[node]
        call = value.frame.module.parents[parent] if isinstance(parent, ast.keyword) else parent
        for_tensorflow = isinstance(call, ast.Call) and value.frame.module.imported(call.func).startswith(
            "tensorflow."
        )
        if for_tensorflow or not given.promoted or not isinstance(node, ast.Attribute):
            return Rewrite()
        if subgraph.is_traced(value):
            # Other callers may still pass an array.
            return Rewrite([Wrap(node, "np.dtype(tf.as_dtype({it}).as_numpy_dtype)")])
        return Rewrite(give_back(given))
    if subgraph.is_traced(value) or purpose in (Purpose.DIGITS, Purpose.TRUTH):
        return Rewrite()
    if purpose is Purpose.TEXT:
        return Rewrite([change for each in inputs for change in _as_text(value, each)])
    return Rewrite([change for each in inputs for change in give_back(each)])


def _as_text(text: Value, given: Input) -> list[Change]:
    if given.edge.value.op is Op.PACK:
        # The items of a display were converted one by one, as they were put in.
        return [] if isinstance(given.expr, (ast.Tuple, ast.List, ast.Dict)) else give_back(given, False)
    if given.now.kind == "tensor" and _calls_format(text):
        return []
    return give_back(given, exact=False)


def _calls_format(text: Value) -> bool:
    """Whether text is made by `__format__`, to which a tensor answers as its array would."""
    match text.node:
        case ast.FormattedValue(conversion=-1) | ast.Call(ast.Name("format")):
            return True
        case ast.Call(ast.Attribute(ast.Constant(str(template)), "format")):
            return "!r" not in template and "!s" not in template
    return False


def operator(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """Arithmetic that does not go into the loss."""
    exact = not subgraph.is_only_shown(value)
    return Rewrite([change for each in inputs for change in give_back(each, exact)])


def call(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """A call or an attribute that is not on the path."""
    if value.op is Op.PREDICT or not value.tags.isdisjoint({Tag.CUSTOM, Tag.NUMPY_FUNCTION}):
        return Rewrite()
    node, first = value.node, inputs[0]
    is_method = value.function.startswith("numpy.ndarray.")
    whole_item = value.function == "numpy.ndarray.item" and len(inputs) == 1 and first.was.rank == 0
    if whole_item and first.changed and first.expr and isinstance(node, ast.Call):
        python_type = _PYTHON_TYPES.get(first.was.dtype or "", "float")
        return Rewrite([Replace(node, f"{python_type}({{x}})", {"x": first.expr})])
    exact = value.dtype not in ("int", "bool") and Tag.CONVERT not in value.tags
    exact = exact and not subgraph.is_only_shown(value)
    changes = as_array(first, exact) if is_method else []
    for given in inputs[is_method:]:
        if given.edge.role is not Role.CALLEE and not _takes_tensor(value, given, exact):
            changes += give_back(given, exact)
    return Rewrite(changes)


def reads_any_array(entry: Entry, parameters: Sequence[str]) -> bool:
    """Whether a call is known to read a tensor as an array, and not to index it or call its methods.

    The tests try each such entry's examples on tensors. Other options may take other ways through NumPy.
    """
    computes = is_numeric(entry) and bool(entry.forms) and entry.tags.isdisjoint(_REARRANGES)
    return computes and _PLAIN_OPTIONS.issuperset(parameters[1:])


def _takes_tensor(value: Value, given: Input, exact: bool) -> bool:
    """Whether a library call gives for a tensor just what it gave for the array or the number."""
    entry: Entry | None = value.entry
    if entry is None or value.op is not Op.CALL:
        return False
    if entry.name in ("builtins.float", "builtins.int") or entry.name.startswith("math."):
        return entry.name not in ("math.trunc", "math.prod")
    # `copy.deepcopy` goes by this entry too, and would give a tensor back.
    if entry.name == "numpy.copy" or not reads_any_array(entry, [edge.parameter for edge in value.edges]):
        return False
    same = given.was.dtype == given.now.dtype or (given.was.dtype is None and bool(value.rank))
    if given.edge.effect is Effect.SHAPE:
        return Tag.ALLOCATES in entry.tags and entry.name.endswith("_like") and same
    return same or not exact


def mutation(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """An array that is changed in place after the path is done with it."""
    whole = inputs[0]
    others = [change for each in inputs[1:] if value.op is Op.OPERATOR for change in give_back(each, False)]
    if not whole.changed:
        return Rewrite(others)
    aliases.require_sole_holder(subgraph, value)
    code, module = aliases.rebindable(value), value.frame.module
    statement = module.statement_of(value.node)
    widens = whole.was.dtype == "float64" != whole.now.dtype
    copy = Insert(statement, f"{{x}} = np.array({{x}}{', np.float64' if widens else ''})", holes={"x": code})
    # What follows a store that may be skipped can still be given the tensor.
    skippable = value.op is not Op.OPERATOR and not _always_follows(value, whole.edge.value)
    return Rewrite([copy, *others], tensor(value, whole.now.dtype, (whole.was,)) if skippable else None)


def _always_follows(change: Value, earlier: Value) -> bool:
    module = change.frame.module
    around = {earlier.node, *module.ancestors(earlier.node)}
    branches = (ast.If, ast.For, ast.While, ast.Try, ast.Match)
    return all(node in around for node in module.ancestors(change.node) if isinstance(node, branches))
