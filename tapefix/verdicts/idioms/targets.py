"""A detached value that the live one is trained towards."""

from __future__ import annotations

from tapefix.graph.values import Op, Role, Value
from tapefix.mapping.tags import Tag
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.idioms.factors import scales_a_term
from tapefix.verdicts.idioms.idiom import idiom
from tapefix.verdicts.intent import DENSITIES, Intent, Use, compares
from tapefix.verdicts.passes import Relation
from tapefix.verdicts.paths import Paths
from tapefix.verdicts.steps import Step, arguments, is_loss, operation, unconverted
from tapefix.verdicts.trails import Trail


@idiom("label", "it is a label or a sample weight", "p = model(x)\nloss = mse(np.square(p), p)", firm=True)
def label(use: Use) -> bool:
    """By the parameter of the loss or the density that takes it."""
    step, edge = use.step, use.link.edge
    if Trail.LABELLED in use.trail:
        return True
    if step.op is Op.OPAQUE and is_loss(step):
        return edge is arguments(step)[0]
    return edge.label or (operation(step) in DENSITIES and edge.role is Role.OPERAND)


@idiom(
    "soft-label",
    "it is a detached distribution that weighs logarithms, as in a cross-entropy",
    "q = tf.nn.softmax(model(x))\np = q.numpy() ** 2\nloss = -tf.reduce_sum(p / p.sum() * tf.math.log(q))",
    firm=True,
)
def soft_label(use: Use) -> bool:
    """It is normalised, blended with labels, a softmax itself, or also in the ratio under the logarithm."""
    if not (use.explicit and Tag.MULTIPLY in use.step.tags):
        return False
    if not use.meets_score:
        # Responsibilities are the softmax of the very log-densities that they weigh.
        logits = {value.subject.value for value in map(unconverted, use.detached) if _is_softmax(value)}
        return scales_a_term(use) and any(link.operand in logits for link in use.live_links)
    if Trail.NORMALISED in use.trail or (Trail.LINEAR | Trail.DISCOUNTED) in use.trail:
        return True
    if Trail.MOVED in use.trail and not use.meets_itself and all(map(_is_softmax, use.detached)):
        return True
    ratios = (
        other.step for other in use.others if not other.step.tags.isdisjoint({Tag.SUBTRACT, Tag.DIVIDE})
    )
    return any(ratio in use.history for ratio in ratios)


def _is_softmax(value: Value) -> bool:
    return operation(unconverted(value)) == "softmax"


@idiom(
    "match-score",
    "it picks the best match and then rates it, as a detector's overlaps do",
    "z = model(x)\noverlap = np.minimum(z[:, 0], y[:, 0])\n"
    "loss = tf.reduce_sum((overlap >= overlap.max()) * (z[:, 1] - overlap) ** 2)",
)
def match_score(use: Use) -> bool:
    """The best of the scores is picked, and the live value is compared with them."""
    users = use.paths.users[use.link.operand]
    best = any(Tag.MAX in link.user.tags or operation(link.user) == "argmax" for link in users)
    return compares(use.step) and best and any(link.step is Step.FLAT for link in users)


@idiom(
    "bootstrapped-target",
    "it is a reward plus a discounted value from another forward pass",
    "loss = tf.reduce_mean((rewards + 0.9 * np.max(model(x2), axis=1) - model(x)[:, 0]) ** 2)",
    firm=True,
)
def bootstrapped_target(use: Use) -> bool:
    """The best value may also come from other rows of the same pass."""
    if not compares(use.step):
        return False
    steps = {tag for value in use.broken.region for tag in value.tags}
    if _is_discounted_target(use):
        return use.relation >= Relation.OTHER_MODEL or (Tag.MAX in steps and not use.meets_itself)
    # The reward may be a plain number.
    return steps >= {Tag.MAX, Tag.MULTIPLY, Tag.ADD} and use.relation >= Relation.SHARED_VARIABLE


@idiom(
    "bootstrapped-target",
    bootstrapped_target.clause,
    "q = model(x)[:, 0]\ntarget = rewards + 0.9 * np.max(model(x2), axis=1)\n"
    "loss = mse(y[:, 0], q) + np.mean((target - np.abs(q)) ** 2)",
    firm=True,
)
def bootstrapped_in_numpy(seen: tuple[Intent, Break]) -> bool:
    """NumPy alone compares one forward pass with data plus another."""
    intent, broken = seen
    for value, links in broken.region.items():
        if compares(value) and any(Trail.DISCOUNTED in intent.trail(broken, link.operand) for link in links):
            use = intent.use(broken, links[0])
            if use.history:
                return use.relation >= Relation.SHARED_VARIABLE
    return False


def _is_discounted_target(use: Use) -> bool:
    return Trail.DISCOUNTED in use.trail or any(_is_discounted(use.paths, value) for value in use.detached)


def _is_discounted(paths: Paths, value: Value) -> bool:
    """Whether a value is data plus a multiple of something live."""
    total = unconverted(value)
    links = paths.inputs.get(total, []) if Tag.ADD in total.tags else []
    live = [link.operand for link in links if paths.could_carry(link)]
    return len(links) == 2 and len(live) == 1 and Tag.MULTIPLY in live[0].tags


def _is_prediction(use: Use) -> bool:
    """Whether the live side is the bootstrapped target, so that the cut one is what the loss is about."""
    if not compares(use.step) or _is_discounted_target(use):
        return False
    targeted = any(_is_discounted(use.paths, link.operand) for link in use.live_links)
    return targeted and use.relation is Relation.OTHER_INPUTS


@idiom(
    "separate-pass",
    "it is explicitly detached from a forward pass of its own",
    "loss = -tf.reduce_mean(model(x) * model(x2).numpy())",
)
def separate_pass(use: Use) -> bool:
    """Another model's output is a target only where it is compared with, not where it is fed on."""
    if not use.explicit or _is_prediction(use):
        return False
    if (use.step.op is Op.PACK or use.paths.is_pass(use.step)) and use.intent.is_rerun(use.broken):
        return True
    if use.relation in (Relation.OTHER_MODEL, Relation.SHARED_VARIABLE):
        return compares(use.step) or (Tag.MULTIPLY in use.step.tags and use.meets_score)
    return use.relation is Relation.OTHER_INPUTS


@idiom(
    "fixed-side",
    "it is the explicitly detached side of a difference",
    "z = model(x)\nloss = tf.reduce_mean((z - np.roll(z.numpy(), 1)) ** 2)",
    weak=True,
)
def fixed_side(use: Use) -> bool:
    """`predict` is seldom chosen for detaching, and the rest of a differential equation is no target."""
    if not (use.detaches_one_tensor and compares(use.step)) or _is_prediction(use):
        return False
    return use.broken.value.op is not Op.PREDICT or all(value.op is not Op.GRADIENT for value in use.history)
