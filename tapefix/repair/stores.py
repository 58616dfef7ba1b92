"""Changes in place on the gradient's path, each as the making of a new tensor."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from functools import cached_property

from tapefix.graph.nodes import Operator, operator_of
from tapefix.graph.values import Op, Value
from tapefix.project import Module, scopes
from tapefix.repair import aliases, buffers
from tapefix.repair.changes import Change, Insert, Replace
from tapefix.repair.indices import BASIC, Form, Part, is_never_negative, is_vector, never_repeats, parts_of
from tapefix.repair.items import ITEMS_AT, WITH_ITEMS
from tapefix.repair.retyped import FLOATS, SYMBOLS, Input, NoRepair, Rewrite, is_repeatable, tensor
from tapefix.repair.subgraph import Subgraph

_VERBS = {"": "update", "+": "add", "-": "sub"}


def store(subgraph: Subgraph, value: Value, whole: Input, index: Input, item: Input) -> Rewrite:
    """`a[i] = x`, or `a[i] += x` and its like."""
    statement = value.node
    target = value.frame.module.parents.get(index.expr or statement)
    if not isinstance(statement, (ast.Assign, ast.AugAssign)) or not isinstance(target, ast.Subscript):
        raise NoRepair("it stores into an array other than by an assignment")
    symbol = SYMBOLS.get(type(statement.op)) if isinstance(statement, ast.AugAssign) else ""
    if symbol is None:
        raise NoRepair("its operator has no gradient")
    holes = {"x": _replaceable(subgraph, value), "item": statement.value}
    update = _Update(value, whole, item, _all_parts(target, index), symbol)
    holes.update({f"i{n}": part.code for n, part in enumerate(update.parts)})
    if buffers.filling_loop(value) is not None:
        template = f"{{x}}.append({update.element(f'tf.{update.dtype}')})"
    else:
        template = (
            update.at_one_index()
            or update.by_mask()
            or update.of_one_column()
            or update.by_coordinates(subgraph.is_traced(value))
            or update.anywhere(subgraph.is_traced(value))
        )
    changes: list[Change] = [Replace(statement, template, holes)]
    if isinstance(statement, ast.Assign) and statement.targets != [target]:
        if index.changed:
            raise NoRepair("it stores into an array as one of several targets")
        changes = _split_off(value.frame.module, statement, target, template, holes)
    guess = "" if never_repeats(update.parts) else "that an index names no element twice"
    return Rewrite([*changes, ITEMS_AT, WITH_ITEMS], tensor(value, update.dtype), guess)


def _split_off(
    module: Module, statement: ast.Assign, target: ast.Subscript, template: str, holes: dict[str, ast.expr]
) -> list[Change]:
    """One of several targets: its value gets a name, and is stored after the statement."""
    read = {node.id for node in ast.walk(target) if isinstance(node, ast.Name)}
    if not read.isdisjoint(scopes.bound_names([statement])):
        raise NoRepair("it stores into an array by a name that the same statement binds")
    others = [each for each in statement.targets if each is not target]
    if target in statement.targets and len(others) == 1 and isinstance(others[0], ast.Name):
        name = others[0].id
        naming = Replace(statement, f"{name} = {{item}}", holes)
    else:
        alike = [each for each in scopes.targets_of(statement) if _array_of(each) == _array_of(target)]
        alike.sort(key=lambda each: (each.lineno, each.col_offset))
        number = alike.index(target) + 1 if len(alike) > 1 else ""
        name = module.free_name(f"new_{_array_of(target)}{number}")
        naming = Replace(target, name)
    lines = template.replace("{item}", name).splitlines()
    return [naming, *(Insert(statement, line, True, holes) for line in lines)]


def _array_of(target: ast.expr) -> str:
    return _array_of(target.value) if isinstance(target, ast.Subscript) else scopes.last_name(target)


def through_view(value: Value, whole: Input, index: Input, item: Input) -> Rewrite:
    """The array that `a += b` changes because `a` is a slice of it."""
    if not (isinstance(value.node, ast.stmt) and whole.expr and index.expr and item.expr and whole.is_tensor):
        raise NoRepair(aliases.SHARED)
    buffer = (
        f"tf.cast({{x}}, tf.{item.now.dtype})"
        if whole.other_types or item.now.dtype == "float64" != whole.now.dtype
        else "{x}"
    )
    if buffer != "{x}" and item.now.dtype not in FLOATS:
        raise NoRepair(aliases.SHARED)
    holes = {"x": whole.expr, "index": index.expr, "item": item.expr}
    change = Insert(value.node, f"{{x}} = with_items({buffer}, np.s_[{{index}}], {{item}})", True, holes)
    return Rewrite([change, WITH_ITEMS], tensor(value, (whole if buffer == "{x}" else item).now.dtype))


def into_out(subgraph: Subgraph, value: Value, rewrite: Rewrite) -> Rewrite:
    """`np.clip(a, 0, 1, out=a)`, given the rewrite of the call without `out`."""
    statement = value.frame.module.parents[value.node]
    assert isinstance(statement, ast.Expr)
    name = ast.unparse(_replaceable(subgraph, value))
    rewrite.changes.append(Replace(statement, f"{name} = {{call}}", {"call": statement.value}))
    return rewrite


def mutating_call(subgraph: Subgraph, value: Value, inputs: list[Input]) -> Rewrite:
    """`np.fill_diagonal(a, x)` or `a.sort()`."""
    whole, statement = inputs[0], value.frame.module.parents[value.node]
    name = value.function.rpartition(".")[2]
    holes: dict[str, ast.expr] = {}
    if name == "sort" and len(inputs) == 1:
        form = "tf.sort({x})"
    elif name == "fill_diagonal" and len(inputs) == 2 and inputs[1].now.rank == 0 and inputs[1].expr:
        holes["item"] = inputs[1].expr
        filling = _Update(value, whole, inputs[1], [], "").scalar()
        form = f"tf.where(np.eye(*{{x}}.shape, dtype=bool), {filling}, {{x}})"
    else:
        form = ""
    if not form or not isinstance(statement, ast.Expr) or not whole.is_tensor or whole.other_types:
        raise NoRepair("it changes an array in place, which a tensor does not allow")
    holes["x"] = _replaceable(subgraph, value)
    return Rewrite([Replace(statement, f"{{x}} = {form}", holes)], tensor(value, whole.now.dtype))


def _replaceable(subgraph: Subgraph, change: Value) -> ast.expr:
    buffers.require_floats(change)
    aliases.require_sole_holder(subgraph, change)
    return aliases.rebindable(change)


def _all_parts(target: ast.expr, index: Input) -> list[Part]:
    """The parts of the index, as if `a[i][j]` were written with one pair of brackets."""
    parts = parts_of(index)
    array = index.edge.value
    while isinstance(target, ast.Subscript) and isinstance(target.value, ast.Subscript):
        target = target.value
        if not _is_plain_integer(target.slice) or parts[0].form not in BASIC:
            raise NoRepair("it stores through a view of the array")
        parts.insert(0, Part(Form.SCALAR, array, target.slice))
    return parts


def _is_plain_integer(code: ast.expr) -> bool:
    if isinstance(code, ast.BinOp):
        return _is_plain_integer(code.left) and _is_plain_integer(code.right)
    return is_repeatable(code) and not isinstance(code, (ast.Tuple, ast.List))


@dataclass
class _Update:
    """The forms of one store, from the plainest. Each gives None where it does not fit."""

    value: Value
    whole: Input
    item: Input
    parts: list[Part]
    symbol: str

    @property
    def _is_settled(self) -> bool:
        return self.whole.is_tensor and not self.whole.other_types

    @cached_property
    def dtype(self) -> str | None:
        known = self.whole.now.dtype if self.whole.is_tensor else self.item.now.dtype
        return known if known in FLOATS or self._is_settled else "float32"

    @property
    def _dtype_code(self) -> str:
        return "{x}.dtype" if self._is_settled else f"tf.{self.dtype}"

    @property
    def _buffer(self) -> str:
        return "{x}" if self._is_settled else f"tf.cast({{x}}, {self._dtype_code})"

    def element(self, dtype_code: str = "") -> str:
        """What is stored, as a tensor of the array's dtype."""
        now = self.item.now
        if now.kind == "tensor" and now.dtype == self.dtype is not None and not self.item.other_types:
            return "{item}"
        # `tf.cast` takes a Python float through float32.
        exact = now.kind == "number" and now.dtype != "bool" and self.dtype != "float32"
        return f"tf.{'convert_to_tensor' if exact else 'cast'}({{item}}, {dtype_code or self._dtype_code})"

    def scalar(self) -> str:
        """What is stored, for an op that reads its dtype from this operand."""
        now = self.item.now
        if now.kind == "number" and self.dtype == "float32":
            if now.dtype == "float":
                return "{item}"
            if now.literal and now.dtype == "int":
                return f"{now.const}.0"
        return self.element()

    def _combined(self, old: str) -> str:
        plain = self.item.now.kind == "number"
        return f"{old} {self.symbol} {'{item}' if plain else self.element()}"

    def _from_the_front(self, n: int, axis: int) -> str:
        part = self.parts[n]
        match part.code:
            case ast.UnaryOp(ast.USub(), ast.Constant(int(back))):
                return f"{{x}}.shape[{axis}] - {back}"
            case ast.Constant():
                return f"{{i{n}}}"
        # Only the value of the last pair of brackets is known; an outer name is taken to be a counter.
        outer = n + 1 < len(self.parts) and part.value is not self.parts[n + 1].value
        known = (
            is_never_negative(part) if outer or n + 1 == len(self.parts) else isinstance(part.code, ast.Name)
        )
        return f"{{i{n}}}" if known else f"{{i{n}}} % {{x}}.shape[{axis}]"

    def at_one_index(self) -> str | None:
        """One element or row."""
        leading = [part for part in self.parts if part.form is not Form.ALL]
        count = len(leading)
        if not leading and not self.symbol:
            return f"{{x}} = tf.broadcast_to({self.element()}, tf.shape({{x}}))"
        if not leading or any(part.form is not Form.SCALAR for part in self.parts[:count]):
            return None
        single = self.value.rank == count and self.item.now.rank == 0
        verb = _VERBS.get(self.symbol)
        if verb is None and all(_is_plain_integer(part.code) for part in leading):
            new = self._combined(f"{{x}}[{', '.join(f'{{i{n}}}' for n in range(count))}]")
            verb, updates = "update", f"[{new}]"
        elif verb is None:
            return None
        elif single:
            updates = "[{item}]" if self.item.now.kind == "number" else f"[{self.element()}]"
        else:
            updates = f"tf.broadcast_to({self.element()}, [1, *{{x}}.shape[{count}:]])"
        indices = ", ".join(self._from_the_front(n, n) for n in range(count))
        return f"{{x}} = tf.tensor_scatter_nd_{verb}({self._buffer}, [[{indices}]], {updates})"

    def by_mask(self) -> str | None:
        """The elements where a mask holds."""
        mask = self.parts[0]
        if len(self.parts) > 1 or mask.form is not Form.MASK:
            return None
        if self.item.now.rank == 0 and self._covers(mask.value):
            new = self._combined(self._buffer) if self.symbol else self.scalar()
            return f"{{x}} = tf.where({{i0}}, {new}, {self._buffer})"
        if self.item.now.rank == 0 and not self.symbol:
            # A mask picks along the first axes, where `tf.where` would align it with the last.
            flipped = f"tf.where(tf.transpose({{i0}}), {self.scalar()}, tf.transpose({self._buffer}))"
            return f"{{x}} = tf.transpose({flipped})"
        verb = _VERBS.get(self.symbol)
        if verb is not None and self._covers(mask.value) and self._reads_by(mask.code):
            return f"{{x}} = tf.tensor_scatter_nd_{verb}({self._buffer}, tf.where({{i0}}), {self.element()})"
        return None

    def _covers(self, mask: Value) -> bool:
        """Whether a mask has the shape of the whole array."""
        while mask.op is Op.HOLD or operator_of(mask) is Operator.LOGIC:
            mask = mask.subject.value
        model = self.value.origin
        like = model.subject.value.origin if model.function.endswith("_like") else None
        compares = operator_of(mask) is Operator.COMPARE and any(
            edge.value.origin in (model, like) for edge in mask.edges
        )
        return compares or mask.rank == self.value.rank is not None

    def _reads_by(self, mask: ast.expr) -> bool:
        """Whether what is stored is arithmetic on elements that the same mask picks, so one for each."""
        pending = [self.item.expr]
        for code in pending:
            if isinstance(code, ast.Subscript) and ast.dump(code.slice) == ast.dump(mask):
                return True
            if isinstance(code, ast.BinOp):
                pending += code.left, code.right
            elif isinstance(code, ast.UnaryOp):
                pending.append(code.operand)
            elif isinstance(code, ast.Call) and self.item.now.rank:
                pending += code.args[:1]
        return False

    def of_one_column(self) -> str | None:
        """`a[:, k]`, and the same on the last axis of any rank."""
        *before, last = self.parts
        colons = all(part.form is Form.ALL for part in before) and len(self.parts) == self.value.rank
        dots = len(before) == 1 and before[0].value.const is ...
        if last.form is not Form.SCALAR or not (colons or dots) or self.item.now.rank is None:
            return None
        new = self.element() if self.item.now.rank else self.scalar()
        new = f"{new}[..., None]" if self.item.now.rank else new
        if self.symbol == "**" or (self.symbol == "/" and self.item.now.rank):
            return None  # the other columns would be computed too, and could give their gradient a NaN
        new = f"{self._buffer} {self.symbol} {new}" if self.symbol else new
        column = self._from_the_front(len(before), -1)
        return f"{{x}} = tf.where(np.arange({{x}}.shape[-1]) == {column}, {new}, {self._buffer})"

    def by_coordinates(self, traced: bool) -> str | None:
        """`a[rows, columns]`, with a vector for each axis."""
        vectors = all(is_vector(part, traced) for part in self.parts)
        verb = _VERBS.get(self.symbol)
        if not vectors or len(self.parts) < 2 or self.value.rank != len(self.parts) or verb is None:
            return None
        name = self.value.frame.module.free_name("positions")
        points = ", ".join(f"tf.cast({{i{n}}}, tf.int32)" for n in range(len(self.parts)))
        wrapped = "" if all(map(is_never_negative, self.parts)) else " % tf.shape({x})"
        updates = f"tf.broadcast_to({self.element()}, tf.shape({name})[:1])"
        return (
            f"{name} = tf.stack([{points}], axis=1){wrapped}\n"
            f"{{x}} = tf.tensor_scatter_nd_{verb}({self._buffer}, {name}, {updates})"
        )

    def anywhere(self, traced: bool) -> str:
        """Any index at all: NumPy says which positions it names."""
        if traced and not all(_is_static(part) for part in self.parts):
            raise NoRepair("under `tf.function` a tensor cannot be updated at this kind of index")
        index = ", ".join(f"{{i{n}}}" for n in range(len(self.parts)))
        if not self.symbol:
            item = self.scalar() if self.item.now.kind == "number" else "{item}"
            return f"{{x}} = with_items({self._buffer}, np.s_[{index}], {item})"
        name = self.value.frame.module.free_name("index")
        updates = self._combined(f"items_at({self._buffer}, {name})")
        return f"{name} = np.s_[{index}]\n{{x}} = with_items({self._buffer}, {name}, {updates})"


def _is_static(part: Part) -> bool:
    return part.form in (Form.ALL, Form.SLICE, Form.SHIFT) or not part.value.edges or part.value.op is Op.PACK
