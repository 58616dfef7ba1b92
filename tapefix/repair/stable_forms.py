"""Plans for the NaN that a run showed: the guarded or stable form of the guilty operation.

Each keeps every finite value and every finite gradient, up to rounding.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tapefix import limits
from tapefix.project import Module
from tapefix.repair.changes import Change, Define, Delete, Insert, Replace, Wrap
from tapefix.repair.formulas import Match, Scope, match, name_given
from tapefix.repair.guarding import defines
from tapefix.verdicts.measured.origins import ELEMENTWISE, Cause, Origin
from tapefix.verdicts.measured.run import Run, Snapshot, Value, writes

_FORMULAS = {
    "log(1 + exp(X))": "tf.nn.softplus({X})",
    "log1p(exp(X))": "tf.nn.softplus({X})",
    "log(softmax(X, ...))": "tf.nn.log_softmax({X}...)",
    "log(sigmoid(X))": "tf.math.log_sigmoid({X})",
    "log(1 - sigmoid(X))": "tf.math.log_sigmoid(-{X})",
    "log(reduce_sum(exp(X), ...))": "tf.reduce_logsumexp({X}...)",
    "log(cosh(X))": "log_cosh({X})",
    "1 / (1 + exp(-X))": "tf.sigmoid({X})",
    "1 / (1 + exp(X))": "tf.sigmoid(-{X})",
    "exp(X) / (1 + exp(X))": "tf.sigmoid({X})",
    "Y / (1 + exp(-X))": "{Y} * tf.sigmoid({X})",
    "(exp(X) - exp(-X)) / (exp(X) + exp(-X))": "tf.tanh({X})",
    "exp(X) / reduce_sum(exp(X), ...)": "tf.nn.softmax({X}, axis={axis})",
}
_LOG_COSH = Define(
    "log_cosh",
    'def log_cosh(x):\n    """log(cosh(x)), without the overflow of cosh."""\n'
    "    return x + tf.nn.softplus(-2 * x) - 0.6931471805599453\n",
)
_GUARDED = {
    "sqrt": "safe_sqrt",
    "reduce_std": "safe_std",
    "std": "safe_std",
    "norm": "safe_norm",
    "acos": "safe_acos",
    "asin": "safe_asin",
    "atan2": "safe_atan2",
}
_PURE = frozenset(
    "abs equal not_equal greater greater_equal less less_equal logical_and logical_or logical_not".split()  # noqa: SIM905
    + ["is_nan", "is_finite", "is_inf"]
)
_ROUNDING = 1e-3  # by which an operand may have left its domain by rounding alone
_HALF_MAX = 65504


class Proposal(NamedTuple):
    """Changes to the file of an origin. `guess` is what they rest on, if they are unsafe."""

    summary: str
    changes: list[Change]
    guess: str = ""


def propose(run: Run, snapshot: Snapshot, origin: Origin) -> Proposal | None:
    """The repair of one origin, if it has one."""
    node, module = run.node(origin.value), run.module(origin.value.site.span)
    if node is None or module is None or origin.cause is Cause.DIVERGENCE:
        return None
    proposal = next(_Planner(run, snapshot, origin, node, module).proposals(), None)
    if proposal is None:
        return None
    templates = " ".join(each.template for each in proposal.changes if isinstance(each, Replace))
    return proposal._replace(changes=[*proposal.changes, _LOG_COSH, *defines(templates)])


class _Planner:
    def __init__(
        self, run: Run, snapshot: Snapshot, origin: Origin, node: ast.expr | ast.AugAssign, module: Module
    ) -> None:
        self.run, self.snapshot, self.origin, self.node = run, snapshot, origin, node
        self.module, self.scope = module, Scope(module, node)
        self.value, self.operands = origin.value, origin.spot.operands
        is_tensorflow = isinstance(node, ast.Call) and module.imported(node.func).startswith("tensorflow.")
        self.guess = "" if is_tensorflow else "this line is given nothing but TensorFlow's tensors"

    def proposals(self) -> Iterator[Proposal]:
        if self.origin.cause is Cause.DATA:
            yield from self._smaller_constant()
        elif writes(self.module, self.node, self.value.op):
            yield from self._formulas()
            yield from self._inner_where()
            yield from self._guarded() if self.origin.cause is not Cause.OVERFLOW else self._saturated()

    def _arguments(self) -> list[ast.expr]:
        node = self.node
        if isinstance(node, ast.Call):
            return [] if any(isinstance(each, ast.Starred) for each in node.args) else node.args
        return (
            [node.left, node.right]
            if isinstance(node, ast.BinOp)
            else [vars(node)["target"], vars(node)["value"]]
        )

    def _replace(self, template: str, holes: dict[str, ast.expr]) -> list[Change]:
        if isinstance(self.node, ast.AugAssign):
            return [Replace(self.node, f"{ast.unparse(self.node.target)} = {template}", holes)]
        return [Replace(self.node, template, holes)]

    def _formulas(self) -> Iterator[Proposal]:
        reach, position = limits.OPERATIONS_AROUND_FORMULA, self.value.position
        near = [value for value in self.snapshot.values if abs(value.position - position) < reach]
        near = [
            value
            for value in near
            if value.op in ("Log", "Log1p", "Exp", "Cosh", "Softmax", "Sigmoid", "Sum")
        ]

        def is_library(call: ast.Call) -> bool:
            return any(writes(self.module, call, each.op) and self.run.node(each) is call for each in near)

        for node in ast.walk(self.scope.root):
            for pattern, form in _FORMULAS.items() if isinstance(node, ast.Call | ast.BinOp) else ():
                assert isinstance(node, ast.expr)
                found = match(pattern, node, self.scope, is_library)
                if found and self.node in found.parts and (changes := self._rewrite(node, form, found)):
                    name = form.partition("(")[0].rpartition(" ")[2]
                    yield Proposal(f"Use `{name}`, which is stable", changes, self.guess)

    def _rewrite(self, node: ast.expr, form: str, found: Match) -> list[Change]:
        holes, changes = dict(found.holes), list[Change]()
        if "{axis}" in form:
            axis = self._softmax_axis(node, found.rest)
            if axis is None:
                return []
            holes["axis"] = axis
        template = form.replace("...", _passed_on(found.rest, holes))
        for assignment in dict.fromkeys(found.named.values()):
            reads = self.scope.reads(name_given(assignment))
            if all(
                each in found.named or self.scope.assignment(each) not in (assignment, None) for each in reads
            ):
                is_local = isinstance(self.scope.root, ast.FunctionDef)
                changes += [Delete(assignment)] if is_local else []
            elif self.node in ast.walk(assignment):
                return []  # the overflow would still reach its other users
        for key, part in list(holes.items()):
            home = self.scope.statement(part)
            if home is self.scope.statement(node):
                continue
            is_moved = Delete(home) in changes
            if self.scope.is_same(part, home, node) and (is_moved or _is_pure(self.module, part)):
                template = template.replace(f"({{{key}}}", f"({ast.unparse(part)}")
                template = template.replace(f"{{{key}}}", _text(holes.pop(key)))
            elif key == "X" and not is_moved and not self.scope.reads("logits"):
                changes += [Insert(home, "logits = {X}", holes={"X": part}), Replace(part, "logits")]
                template = template.replace("{X}", "logits")
                del holes[key]
            else:
                return []
        return [Replace(node, template, holes), *changes]

    def _softmax_axis(self, node: ast.expr, rest: Sequence[ast.expr | ast.keyword]) -> ast.expr | None:
        keywords = {each.arg: each.value for each in rest if isinstance(each, ast.keyword)}
        axis = keywords.get("axis") or next((each for each in rest if isinstance(each, ast.expr)), None)
        if axis is None:
            return ast.Constant(-1) if len(self.value.shape) == 1 and not rest else None
        keeps = getattr(keywords.get("keepdims"), "value", None) is True
        return axis if keeps and isinstance(axis, ast.Constant | ast.UnaryOp) else None

    def _inner_where(self) -> Iterator[Proposal]:
        origin, arguments = self.origin, self._arguments()
        if origin.select is None or len(arguments) != len(self.value.inputs):
            return
        select, branch = origin.select
        where, operand = self.run.node(select), self.value.inputs[origin.operand]
        if self.module.callee(where) != "where" or not isinstance(where, ast.Call) or len(where.args) != 3:
            return
        if select.inputs[0].shape != operand.shape or not self._only_feeds(select, branch, where):
            return
        condition = where.args[0]
        if not self.scope.is_same(condition, self.node, where) and (
            later := self.scope.assignment(condition)
        ):
            condition = later.value or condition
        if not _is_pure(self.module, condition) or not self.scope.is_same(condition, self.node, where):
            return
        needs_one = self.value.op in ("Log", "Sqrt", "Rsqrt", "RealDiv") or (
            self.value.op,
            origin.operand,
        ) == ("Pow", 0)
        branches = ["{it}", "1.0" if needs_one else "0.0"][:: 1 if branch == 1 else -1]
        template = f"tf.where({_text(condition)}, {', '.join(branches)})"
        if operand.op == "Input" and not operand.is_live and not isinstance(self.node, ast.Call):
            template = f"tf.cast({template}, tf.{operand.dtype})"  # it may be an array of wider floats
        if self.value.op != "Acosh":
            changes: list[Change] = [Wrap(arguments[origin.operand], template)]
            yield Proposal("Give the branch a harmless operand where it is not taken", changes)

    def _only_feeds(self, select: Value, branch: int, where: ast.Call) -> bool:
        """Whether the elements that the `where` drops are of no use to anyone, the gradient or not."""
        uses = self.value.onwards(lambda user: user.op in ELEMENTWISE)
        if not all(user.op in ELEMENTWISE or (user, index) == (select, branch) for user, index in uses):
            return False

        def feeds(node: ast.AST) -> bool:
            if where.args[branch] in self.scope.around(node):
                return True
            home = self.scope.statement(node)
            reads = [each for each in self.scope.reads(name_given(home)) if each.lineno > home.lineno]
            return bool(reads) and all(map(feeds, reads))

        return feeds(self.node)

    def _guarded(self) -> Iterator[Proposal]:
        node, op, arguments = self.node, self.value.op, self._arguments()
        keywords = node.keywords if isinstance(node, ast.Call) else []
        if not arguments or any(each.arg not in ("axis", "keepdims") for each in keywords):
            return
        holes, name = {"x": arguments[0]}, _GUARDED.get(self.module.callee(node).replace("arc", "a"), "")
        rest, (low, high) = _passed_on([*arguments[1:], *keywords], holes), self.operands[0]
        first, guess = "{x}", self.guess
        if op == "Pow" and (low, high) == (0, 0) and self.operands[1].low > 0:
            name = "safe_pow"
        elif op == "RealDiv" and all(each == (0, 0) for each in self.operands):
            if self.value.inputs[0].op in ("Input", "Cast", "Const"):
                first = f"tf.cast({{x}}, tf.{self.value.dtype})"
            name, guess = "tf.math.divide_no_nan", "0 is the right result of a division by 0"
        elif op == "Log" and (low, high) == (0, 0):
            yield from self._xlogy(arguments[0])
        elif op == "Sqrt" and low < 0:
            name = name if low > -_ROUNDING and name == "safe_sqrt" else ""
            first, guess = "tf.maximum({x}, 0)", "the operand is below 0 only by rounding"
        elif op in ("Acos", "Asin") and max(-low, high) > 1:
            name = name if max(-low, high) < 1 + _ROUNDING else ""
            first, guess = "tf.clip_by_value({x}, -1, 1)", "the operand is beyond -1 or 1 only by rounding"
        if name and not (name == "safe_norm" and len(arguments) > 1):
            summary = f"Use `{name}`, whose gradient is 0 at that point"
            yield Proposal(summary, self._replace(f"{name}({first}{rest})", holes), guess)

    def _xlogy(self, operand: ast.expr) -> Iterator[Proposal]:
        _, product, *_ = self.scope.around(self.node)
        users = [user.spot for user, _ in self.value.users if user.op == "Mul" and user.spot]
        if not isinstance(product, ast.BinOp) or not isinstance(product.op, ast.Mult) or len(users) != 1:
            return
        if (0, 0) in users[0].operands and not self.value.users[0][0].inf:
            factor = product.left if product.right is self.node else product.right
            change = Replace(product, "safe_xlogy({x}, {y})", {"x": factor, "y": operand})
            yield Proposal("Use `safe_xlogy`, for which 0 * log(0) is 0", [change], self.guess)

    def _saturated(self) -> Iterator[Proposal]:
        arguments = self._arguments()
        if self.value.op == "Cast" and self.value.size == 1 and len(arguments) == 2:
            changes = self._replace("tf.saturate_cast({x}, {to})", {"x": arguments[0], "to": arguments[1]})
            guess = f"the greatest {self.value.dtype} will do for this constant"
            yield Proposal("Use `tf.saturate_cast`, which gives no infinity", changes, guess)

    def _smaller_constant(self) -> Iterator[Proposal]:
        leaf = self.origin.leaf
        literals = [
            each for part in self._arguments() for each in ast.walk(part) if isinstance(each, ast.Constant)
        ]
        large = [each for each in literals if isinstance(each.value, int | float) and each.value > _HALF_MAX]
        if leaf and leaf.size == 1 and leaf.dtype == "float16" and len(large) == 1:
            guess = "10,000 is large enough for this constant"
            yield Proposal("Use a constant that float16 can hold", [Replace(large[0], "1e4")], guess)


def _passed_on(rest: Sequence[ast.expr | ast.keyword], holes: dict[str, ast.expr]) -> str:
    """Further arguments as a part of a template, with their holes added."""
    parts = []
    for index, each in enumerate(rest):
        holes[f"rest{index}"] = each.value if isinstance(each, ast.keyword) else each
        prefix = "" if isinstance(each, ast.expr) else f"{each.arg}=" if each.arg else "**"
        parts.append(f", {prefix}{{rest{index}}}")
    return "".join(parts)


def _is_pure(module: Module, expression: ast.expr) -> bool:
    """Whether an expression is cheap, and may be evaluated once more."""
    impure = ast.NamedExpr | ast.Await | ast.Yield | ast.Lambda | ast.Dict | ast.Set | ast.JoinedStr
    nodes = list(ast.walk(expression))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    return all(module.callee(call) in _PURE for call in calls) and not any(
        isinstance(node, impure) for node in nodes
    )


def _text(expression: ast.expr) -> str:
    """An expression as it may stand in a template, for a second use or far from its own place."""
    is_atom = isinstance(
        expression, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Constant | ast.Compare
    )
    return ast.unparse(expression) if is_atom else f"({ast.unparse(expression)})"
