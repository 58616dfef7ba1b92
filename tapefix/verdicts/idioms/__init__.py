"""The idioms of detaching a value on purpose. A new one is one function, and its place in a list here."""

from __future__ import annotations

from typing import Any

from tapefix.graph.nodes import Converter, converter_of
from tapefix.verdicts.breaks import Break
from tapefix.verdicts.idioms import factors, inputs, snapshots, targets
from tapefix.verdicts.idioms.idiom import Idiom
from tapefix.verdicts.intent import Intent, Use

#: Those that show in one use of the value. The first that matches names it.
OF_A_USE = (
    snapshots.snapshot,
    targets.label,
    targets.soft_label,
    targets.match_score,
    factors.baseline,
    targets.bootstrapped_target,
    factors.sensitivity,
    factors.direction,
    factors.rescaling,
    inputs.sampled_action,
    inputs.resampled,
    inputs.perturbation,
    inputs.newton_step,
    targets.separate_pass,
    inputs.carried_state,
    inputs.refreshed,
    factors.weight,
    targets.fixed_side,
    inputs.unseen_use,
)
#: Those that show before the value meets a live one, and so excuse all its uses.
OF_A_CUT = (targets.bootstrapped_in_numpy, snapshots.switch)
IDIOMS: tuple[Idiom[Any], ...] = (*OF_A_USE, *OF_A_CUT)


def of_use(use: Use) -> Idiom[Use] | None:
    """The idiom, if there is one, in how a detached value meets a live one."""
    if converter_of(use.broken.value) is Converter.GET_WEIGHTS:
        return None  # it is the usual way to get at a model's weights, and is not known to detach
    return next((each for each in OF_A_USE if each.matches(use)), None)


def of_cut(intent: Intent, broken: Break) -> Idiom[tuple[Intent, Break]] | None:
    """The idiom, if there is one, that covers a cut as a whole."""
    return next((each for each in OF_A_CUT if each.matches((intent, broken))), None)
