"""A detached value that scales a live term."""

from __future__ import annotations

from tapefix.graph.values import Op, Value
from tapefix.mapping.operands import UNKNOWN
from tapefix.mapping.tags import Tag
from tapefix.verdicts import passes
from tapefix.verdicts.breaks import is_term
from tapefix.verdicts.idioms.idiom import idiom
from tapefix.verdicts.intent import Use, takes_logarithm
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import (
    PRODUCTS,
    Link,
    exponent_of,
    is_loss,
    only_adds,
    only_moves,
    operation,
    unconverted,
)
from tapefix.verdicts.trails import Trail

_ERRORS = ("square", "abs", "absolute", "norm", "squared_difference", "softplus", "relu")
_SOLVERS = ("solve", "solve_triangular", "cho_solve", "lstsq", "inv", "pinv")


@idiom(
    "baseline",
    "it is detached to serve as a baseline or an advantage",
    "out = model(x)\nvalue = out[:, 2]\n"
    "loss = tf.reduce_mean(xent(actions, out) * (rewards - value.numpy())) + mse(rewards, value)",
    firm=True,
    trained=True,
)
def baseline(use: Use) -> bool:
    """The clipped arm of a surrogate holds the same advantage that the other arm multiplies by."""
    if Tag.MULTIPLY in use.step.tags:
        return _is_advantage(use)
    products = (other for other in use.others if Tag.MULTIPLY in other.step.tags)
    return operation(use.step) in ("minimum", "maximum", "where") and any(map(_is_advantage, products))


def is_plain_advantage(use: Use) -> bool:
    """Whether a lost value is taken off data, and the rest multiplies a log-probability."""
    return (
        Tag.MULTIPLY in use.step.tags and use.meets_score and _is_centred(use) and Trail.LINEAR in use.trail
    )


def _is_centred(use: Use) -> bool:
    return Trail.CENTRED in use.trail or all(_is_residual(use.paths, value) for value in use.detached)


def _is_advantage(use: Use) -> bool:
    intent, centred, linear = use.intent, _is_centred(use), Trail.LINEAR in use.trail
    if is_plain_advantage(use):
        return use.explicit or only_moves(use.broken.value)
    if not use.explicit:
        return False
    if use.meets_itself:
        # The ratio of a probability to an older one is an importance weight.
        return use.meets_score and centred and intent.scores.issuperset(use.detached)
    if not use.meets_score:
        # A detached log-probability is what the loss is about, whatever it is multiplied by.
        return centred and linear and intent.scores.isdisjoint(use.detached) and _is_objective(use)
    own = passes.behind(use.paths, use.broken)
    if centred or (linear and own):
        return True
    # A reward that another model gives may be any function of its output.
    return bool(own) and intent.models(own).isdisjoint(intent.models(use.history))


def _is_objective(use: Use) -> bool:
    """Whether a product is a term of the target, or one arm of a clipped one."""
    arms = (operation(link.user) in ("minimum", "maximum") for link in use.paths.users[use.step])
    return use.step in use.paths.spine or any(arms)


def _is_residual(paths: Paths, value: Value) -> bool:
    """Whether a value is a difference between data and outputs of models, such as a TD error."""

    def is_affine(step: Value) -> bool:
        return only_adds(step) or not step.tags.isdisjoint({Tag.MULTIPLY, Tag.DIVIDE, Tag.MAX})

    steps = paths.nearby([value], lambda link: paths.could_carry(link) and not paths.is_pass(link.user))
    differences = (step for step in steps if Tag.SUBTRACT in step.tags)
    return all(is_affine(step) or paths.is_pass(step) for step in steps) and any(
        all(edge.value.const is UNKNOWN for edge in step.edges) for step in differences
    )


@idiom(
    "weight",
    "it is explicitly detached to weigh a term of the loss",
    "errors = tf.square(model(x) - y)\nloss = tf.reduce_mean(np.exp(-errors.numpy()) * errors)",
    trained=True,
)
def weight(use: Use) -> bool:
    """The live side is a measure of error already. A weight with sources of its own is meant to be learnt."""
    if not (use.detaches_one_tensor and scales_a_term(use)):
        return False
    paths = use.paths
    return all(
        paths.reach[link.operand] & (use.broken.lost | paths.nominal) and _measures(paths, link)
        for link in use.live_links
    )


def scales_a_term(use: Use) -> bool:
    """Whether a use multiplies or divides a live value, and the result only has to be summed."""
    step = use.step
    divides = Tag.DIVIDE in step.tags and use.link.edge is not step.subject
    scales = divides or Tag.MULTIPLY in step.tags or operation(step) in PRODUCTS
    return scales and bool(use.live_links) and step in use.paths.spine


def _measures(paths: Paths, live: Link) -> bool:
    """Whether a value is a sum or a multiple of a loss, a square, a magnitude or a logarithm."""

    def is_measure(step: Value) -> bool:
        squares = operation(step) in ("power", "pow") and exponent_of(step) == 2
        return squares or is_loss(step) or takes_logarithm(step) or operation(step) in _ERRORS

    def leads_on(link: Link) -> bool:
        step = link.user
        return paths.could_carry(link) and (
            only_adds(step) or not step.tags.isdisjoint({Tag.MULTIPLY, Tag.DIVIDE})
        )

    return any(map(is_measure, paths.nearby([live.operand], leads_on)))


@idiom(
    "sensitivity",
    "it is the derivative that a surrogate loss hands to the live value",
    "source = model(x)[:3]\nadjoint = np.linalg.solve(np.eye(3), source.numpy() - 1)\n"
    "loss = tf.reduce_sum(source * adjoint)",
    firm=True,
)
def sensitivity(use: Use) -> bool:
    """It multiplies the very value that it is computed from, by a solver or beside a constant term."""
    if not (use.detaches_one_tensor and scales_a_term(use)) or Trail.MOVED in use.trail:
        return False
    numbers = use.intent.numbers
    live = {numbers[value] for link in use.live_links for value in _unmoved(link.operand) if value in numbers}
    if live.isdisjoint(numbers.get(each) for value in use.detached for each in _unmoved(value)):
        return False
    solved = any(value.op is Op.OPAQUE or operation(value) in _SOLVERS for value in use.broken.region)
    meetings = (link for sibling in use.intent.siblings(use.broken) for link in sibling.meetings)
    return solved or any(is_term(use.paths, link) for link in meetings)


@idiom(
    "direction",
    "it is a unit vector that is held fixed, as in power iteration",
    "z = model(x)\nv = z.numpy().T @ y[:, 0]\nv /= np.linalg.norm(v)\n"
    "loss = tf.reduce_sum(tf.linalg.matvec(z, v))",
)
def direction(use: Use) -> bool:
    """It multiplies the very value that it is computed from. A length has no slope along its direction."""

    def multiplies(step: Value) -> bool:
        return Tag.MULTIPLY in step.tags or operation(step) in (*PRODUCTS, "matmul", "matvec", "einsum")

    if not (use.detaches_one_tensor and Trail.UNIT in use.trail and multiplies(use.step)):
        return False
    factors = use.paths.nearby(
        (link.operand for link in use.live_links),
        lambda link: use.paths.carries(link) and (multiplies(link.user) or only_moves(link.user)),
    )
    numbers = use.intent.numbers
    return not {numbers[value] for value in use.detached}.isdisjoint(numbers[value] for value in factors)


@idiom(
    "rescaling",
    "it is divided out to keep a product in range, and its logarithm is added back",
    "p = tf.exp(model(x))\nsize = float(tf.reduce_sum(p))\n"
    "loss = tf.math.log(tf.reduce_sum(p / size * y)) + np.log(size)",
    firm=True,
)
def rescaling(use: Use) -> bool:
    """The size is that of the dividend, which still gives the target its gradient."""
    step, paths = use.step, use.paths
    if not (use.detaches_one_tensor and Tag.DIVIDE in step.tags and step in paths.working):
        return False
    sizes = (each for each in use.detached if not each.tags.isdisjoint({Tag.SUM, Tag.MAX}))
    is_own = any(each.subject.value is step.subject.value for each in sizes)
    return is_own and any(operation(each) == "log" and each in paths.spine for each in use.broken.region)


def _unmoved(value: Value) -> list[Value]:
    """A value, and those that it is a mere reshaping, conversion or shift of."""
    found = [value]
    value = value.subject.value if Tag.SUBTRACT in value.tags else value
    found.append(value)
    while only_moves(value) and value.edges and value.op not in (Op.INDEX, Op.ELEMENT, Op.PACK, Op.JOIN):
        value = value.subject.value
        found.append(value)
    return [*found, unconverted(value)]
