"""A gather from a variable gives `tf.IndexedSlices` for a gradient, which takes no arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from tapefix.graph.values import TENSORS, Kind, Op, Value
from tapefix.interpreter.indexing import index_parts, is_basic
from tapefix.repair.changes import Wrap
from tapefix.repair.retyped import Retyped, Rewrite
from tapefix.repair.scene import Scene
from tapefix.verdicts.steps import STRUCTURE, operation, unconverted

_HAND_ON = (*STRUCTURE, Op.ELEMENT, Op.INDEX)


def adjustments(scene: Scene, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The conversions of a gradient that may now be sparse, where the program computes with it."""
    if not any(each in after and _gathers_from_source(scene, each) for each in scene.path):
        return
    gradients = (user for each in scene.targets for user in scene.stage.users(each) if user.op is Op.GRADIENT)
    for gradient in gradients:
        reached = scene.stage.descendants(gradient, lambda user: user.op in _HAND_ON)
        holders = {each for each in reached if each is gradient or each.op in _HAND_ON}
        for user in filter(_needs_dense, reached):
            given = (edge for edge in user.edges if edge.value in holders and edge.value.op is not Op.PACK)
            yield user, Rewrite(
                [Wrap(each.expr, "tf.convert_to_tensor({it})") for each in given if each.expr]
            )


def _gathers_from_source(scene: Scene, step: Value) -> bool:
    parts = index_parts(step.index.value) if step.op is Op.INDEX else []
    picks = any(
        not is_basic(part) and part.kind is not Kind.NUMBER and part.dtype != "bool" for part in parts
    )
    if not (picks or operation(step) == "take"):
        return False
    whole = unconverted(step.subject.value).origin
    return whole.kind in TENSORS and (whole.kind is Kind.VARIABLE or whole in scene.sources)


def _needs_dense(user: Value) -> bool:
    return user.op in (Op.OPERATOR, Op.DETACH) or (user.entry is not None and user.entry.host)
