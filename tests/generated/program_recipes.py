"""What a random program is made of, how one is drawn, and the simpler ones near it."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st
from program_steps import NUMPY_REDUCTIONS, NUMPY_STEPS, TENSORFLOW_REDUCTIONS, TENSORFLOW_STEPS, Step

# The first of each list is the simplest, which is what a failure is shrunk to.
PLACES = ["inline", "helper", "module", "shared", "method", "state", "closure", "callback", "loop", "branch"]
CARRIERS = ["name", "same name", "dict", "list", "tuple", "namedtuple", "dataclass"]
DETACHERS = ["{x}.numpy()", "np.array({x})", "np.asarray({x})"]
ATTACHERS = ["tf.convert_to_tensor({x}, dtype=DTYPE)", "tf.cast({x}, DTYPE)", "tf.constant({x}, dtype=DTYPE)"]
SOURCES = ["variable", "watched", "keras"]
PENALTIES = ["", "tf.reduce_sum({x} ** 2)", "np.sum(np.square({x}))", "float(tf.reduce_sum({x} ** 2))"]
FRAMES = ["script", "function", "trainer", "graph"]


@dataclass(frozen=True)
class Stage:
    """A step, where its code stands, how its result travels on, and who else uses that (0: nobody)."""

    step: Step
    place: str = PLACES[0]
    carrier: str = CARRIERS[0]
    detacher: str = DETACHERS[0]
    attacher: str = ATTACHERS[0]
    user: int = 0


@dataclass(frozen=True)
class Recipe:
    """The last stage is a reduction."""

    stages: tuple[Stage, ...]
    source: str = SOURCES[0]
    dtype: str = "float32"
    penalty: str = PENALTIES[0]
    frame: str = FRAMES[0]


def _stages(steps):
    # For an index of 100 or more, Hypothesis favours the numbers in whichever modules happen to be imported.
    return st.builds(
        Stage,
        st.sampled_from(steps[::2]) | st.sampled_from(steps[1::2]),
        st.sampled_from(["inline"] * 3 + PLACES),
        st.sampled_from(["name"] * 3 + CARRIERS),
        st.sampled_from(DETACHERS),
        st.sampled_from(ATTACHERS),
        st.sampled_from([0] * 38 + list(range(1, 20))),
    )


@st.composite
def recipes(draw):
    """Most mix NumPy and TensorFlow freely. Some have no cut, and some only mix cut values into live ones."""
    style = draw(st.sampled_from(["free"] * 6 + ["partial", "works"]))
    works = style == "works"
    steps, reductions = {
        "free": (NUMPY_STEPS + TENSORFLOW_STEPS * 3, NUMPY_REDUCTIONS + TENSORFLOW_REDUCTIONS * 3),
        "partial": (
            [each for each in NUMPY_STEPS if each.gives == "same"] * 4 + TENSORFLOW_STEPS,
            TENSORFLOW_REDUCTIONS,
        ),
        "works": (TENSORFLOW_STEPS, TENSORFLOW_REDUCTIONS),
    }[style]
    return Recipe(
        (*draw(st.lists(_stages(steps), min_size=1, max_size=4)), draw(_stages(reductions))),
        draw(st.sampled_from(SOURCES)),
        draw(st.sampled_from(["float32", "float32", "float64"])),
        draw(st.sampled_from(PENALTIES[:2] if works else [""] * 4 + PENALTIES)),
        draw(st.sampled_from(FRAMES[:3] * 2 + FRAMES[3:])),
    )


def simpler(recipe):
    """The recipes that are one simplification away."""
    stages = recipe.stages
    for index in range(len(stages) - 1):
        yield replace(recipe, stages=stages[:index] + stages[index + 1 :])
    yield from _with_a_default(recipe, Recipe(stages))
    for index, stage in enumerate(stages):
        plainest = (NUMPY_REDUCTIONS if index == len(stages) - 1 else NUMPY_STEPS)[0]
        for other in _with_a_default(stage, Stage(plainest)):
            yield replace(recipe, stages=(*stages[:index], other, *stages[index + 1 :]))


def _with_a_default(value, defaults):
    for name, default in vars(defaults).items():
        if getattr(value, name) != default:
            yield replace(value, **{name: default})
