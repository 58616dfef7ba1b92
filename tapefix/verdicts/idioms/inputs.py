"""A detached value that the live computation starts from."""

from __future__ import annotations

import ast
from itertools import islice

from tapefix import limits
from tapefix.graph.values import Op, Role, Value
from tapefix.graph.walks import reachable
from tapefix.mapping.tags import Tag
from tapefix.verdicts import passes
from tapefix.verdicts.idioms.idiom import idiom
from tapefix.verdicts.intent import DENSITIES, Use, compares
from tapefix.verdicts.steps import Step, only_moves, operation, unconverted
from tapefix.verdicts.trails import Trail

_INVERSIONS = (("interp", "xp"), ("searchsorted", "a"), ("digitize", "bins"))


@idiom(
    "sampled-action",
    "it is a sampled action",
    "policy = settings.policy(model(x))\naction = policy.sample().numpy()\n"
    "loss = tf.reduce_mean(policy.entropy() * tf.sin(model(x2) + action))",
    firm=True,
)
def sampled_action(use: Use) -> bool:
    """It was drawn from a distribution, or went to an environment, or is noisy and is scored."""
    if Trail.ACTED in use.trail or (use.explicit and all(map(_is_drawn, use.detached))):
        return True
    measured = any(compares(each.step) or operation(each.step) in DENSITIES for each in (use, *use.others))
    scored = compares(use.step) or Tag.MULTIPLY in use.step.tags
    return use.detaches_one_tensor and Trail.NOISY in use.trail and measured and scored


def _is_drawn(value: Value) -> bool:
    """Whether a value is what the `sample` of some distribution gave."""
    while only_moves(value) and value.edges:
        value = value.subject.value
    return value.op is Op.OPAQUE and Tag.SAMPLES in value.tags


@idiom(
    "resampled",
    "it is a distribution that new points are drawn from",
    "cdf = np.cumsum(tf.exp(model(x)[:, 0]).numpy())\n"
    "points = np.interp([0.2, 0.7], cdf / cdf[-1], x[:, 0])\n"
    "loss = tf.reduce_sum(model(x2 * points.mean()))",
)
def resampled(use: Use) -> bool:
    """Its running sum is inverted, as in the importance sampling along a ray."""
    region = use.broken.region
    links = (link for value in region for link in use.paths.users[value])
    inverts = any((operation(link.user), link.edge.parameter) in _INVERSIONS for link in links)
    return use.detaches_one_tensor and inverts and "cumsum" in map(operation, region)


@idiom(
    "perturbation",
    "it is a gradient that is detached to perturb an input",
    "with tf.GradientTape() as inner:\n    inner.watch(x)\n    plain = mse(y, model(x))\n"
    "loss = plain + mse(y, model(x + 0.1 * inner.gradient(plain, x).numpy()))",
)
def perturbation(use: Use) -> bool:
    """As in adversarial training."""
    of_gradients = all(value.op is Op.GRADIENT for value in use.detached)
    return use.detaches_one_tensor and Tag.FORWARD in use.step.tags and of_gradients


@idiom(
    "carried-state",
    "it is state that is carried from one step to the next",
    "h, loss = tf.zeros(3), 0.0\nfor row in x:\n"
    "    h = tf.tanh(w * h.numpy() + row)\n    loss += tf.reduce_sum(h)",
)
def carried_state(use: Use) -> bool:
    """A running average, a value from an earlier turn of a loop, or a recurrence's state."""
    if not use.detaches_one_tensor:
        return False
    laps = dict(use.broken.value.context.laps)
    earlier = any(laps.get(loop, lap) < lap for loop, lap in use.step.context.laps)
    if earlier or use.trail & (Trail.UNSEEN | Trail.AVERAGED):
        return True
    return Trail.MOVED in use.trail and _recurs(use)


def _recurs(use: Use) -> bool:
    """Whether the detached state goes only into the code that made it."""
    paths = use.paths
    recurring = {passes.code_of(value) for value in paths.nearby(use.detached, paths.could_carry)}
    later = (link.user for state in use.detached for link in paths.users[state] if link.step is Step.LIVE)
    live_too = any(
        user.id > use.broken.value.id and passes.code_of(user) in recurring and user.op is not Op.JOIN
        for user in later
    )
    return passes.code_of(use.step) in recurring and not live_too


@idiom(
    "refreshed",
    "it is computed only at every so many steps, and kept for those between",
    "z = model(x)\nif settings.step % 10 == 0:\n    scale = np.std(z)\nloss = mse(y, z / scale)",
)
def refreshed(use: Use) -> bool:
    """The other steps use an old value, which no tape could follow, so it is a constant by design."""
    value, opened = use.broken.value, use.paths.query.tape.opened
    around = {use.step.node, *use.step.frame.module.ancestors(use.step.node)}
    around.update(
        each
        for frame in use.step.frame.chain()
        if frame.caller and frame.site
        for each in frame.caller.module.ancestors(frame.site)
    )
    if not any(
        _is_periodic(each) and each not in around for each in value.frame.module.ancestors(value.node)
    ):
        return False
    region = use.broken.region
    options = (edge for each in region if each.op is Op.JOIN for edge in each.edges)
    return all(
        edge.role is Role.CONDITION or edge.value in region or edge.value.id < opened for edge in options
    )


def _is_periodic(code: ast.AST) -> bool:
    """Whether a statement does something only by the remainder of a count."""
    test = code.test if isinstance(code, ast.If) and not code.orelse else None
    return test is not None and any(isinstance(each, ast.Mod) for each in ast.walk(test))


@idiom(
    "unseen-use",
    "it is explicitly detached for a call that could not be followed",
    "z = model(x)\nloss = settings.score(z, z.numpy())",
    weak=True,
)
def unseen_use(use: Use) -> bool:
    """The same call is also handed a live value."""
    beside = any(link.edge.role is not Role.WEIGHTS for link in use.live_links)
    return use.detaches_one_tensor and use.step.op is Op.OPAQUE and beside


@idiom(
    "newton-step",
    "it is a solver's root, whose gradient comes from one Newton step",
    "from scipy.optimize import fsolve\nw0 = w.numpy()\n"
    "root = fsolve(lambda u: u**3 + w0 * u - 1, np.ones(3))\n"
    "loss = tf.reduce_sum(tf.sin(root - (root**3 + w * root - 1) / (3 * root**2 + w0)))",
    firm=True,
)
def newton_step(use: Use) -> bool:
    """By the implicit function theorem, `root - f(root, w) / slope` has the gradient of the root itself."""
    paths = use.paths

    def solutions(value: Value) -> set[Value]:
        before = paths.nearby([value], lambda link: link.step is not Step.FOREIGN)
        return {each for each in before if any(link.step is Step.FOREIGN for link in paths.inputs[each])}

    def corrects(step: Value, roots: set[Value]) -> bool:
        if Tag.SUBTRACT not in step.tags or len(step.edges) != 2:
            return False
        start, quotient = unconverted(step.subject.value), unconverted(step.other.value)
        if Tag.DIVIDE not in quotient.tags or not paths.live.get(quotient.subject.value):
            return False
        return start in roots and start in solutions(quotient.subject.value)

    roots = solutions(use.link.operand)
    later = reachable([use.step] if roots else [], lambda value: (link.user for link in paths.users[value]))
    return any(corrects(step, roots) for step in islice(later, limits.NEARBY_VALUES))
