"""Working programs that an assumption about unseen code would blame, each beside one that it rightly does."""

import pytest
from expectations import finds, report, script, silent, step

HOLDER = """
    from elsewhere import make

    class Receiver(keras.Model):
        def __init__(self):
            super().__init__()
            self.part, self.head = make(), keras.layers.Dense(3)

        def call(self, z):
            return {}

    model = Receiver()
"""


def holding(result):
    return step("\n    loss = mse(y, model(x))\n", before=HOLDER.format(result))


@pytest.mark.parametrize(
    "result",
    [
        "self.head(tf.where(self.part.grid() == 1, 0.0, z))",
        "self.head(tf.where(self.part.mask_for(z) > 0, 0.0, z))",
        "self.head(tf.gather(z, self.part.sampler.rows(z)))",
        "self.head(z * np.sqrt(self.part.positions('unit')))",
    ],
)
def test_an_unknown_member_of_a_model_need_have_no_weights(result):
    silent(holding(result))


@pytest.mark.parametrize(
    "result",
    [
        "self.head(tf.round(self.part(z)))  # not-differentiable",
        "self.head(np.tanh(self.part.features(z)))  # numpy-call",
    ],
)
def test_an_unknown_member_that_computes_from_the_input_has_weights(result):
    finds(holding(result))


SOLVER = """
    @tf.custom_gradient
    def solve(start, time):
        def backward(upstream{}):
            return {}

        return {}, backward

    start = w * 2.0
    time = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(time)
        end = solve(start, time)
    grads = tape.gradient(end, [time, w])
"""


@pytest.mark.parametrize("parameter", [", variables=None", ", **options"])
def test_a_custom_gradient_may_use_variables_that_it_is_not_given(parameter):
    gradients = "(upstream, tf.reduce_sum(upstream * w)), [upstream * time]"
    silent(script(SOLVER.format(parameter, gradients, "start + w * time")))


def test_a_custom_gradient_that_takes_no_variables_uses_none():
    program = SOLVER.format("", "upstream, tf.reduce_sum(upstream)", "start + time")
    finds(script(program.replace("w * 2.0", "w * 2.0  # outside-tape")))


EAGER = """
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(3)

        def call(self, z):
            print(z.numpy()){}
            return self.dense(z)

        def learn(self):
            with tf.GradientTape() as tape:
                loss = mse(y, self(x))
            self.optimizer.apply(tape.gradient(loss, self.dense.weights), self.dense.weights)

        def test_step(self, data):
            return self(data)

        {}

    net = Net()
    net.compile("adam", "mse")
    {}
"""


@pytest.mark.parametrize(
    ("method", "use"),
    [
        ("", "net.learn()"),
        ("def fit(self, z): self.learn()", "net.fit(x)"),
        ("def fit(self, z): self.learn()", ""),
        ("def fit(self, z): self.test_step(z)", "net.fit(x)"),
    ],
)
def test_a_compiled_model_that_the_program_trains_itself_is_not_traced(method, use):
    silent(script(EAGER.format("", method, use)))


@pytest.mark.parametrize(
    ("method", "use"),
    [
        ("", ""),
        ("", "net.learn(); net.fit(x, y)"),
        ("", "with tf.GradientTape() as t: out = other(x)\n    t.gradient(out, other.weights)"),
        ("def fit(self, z): super().fit(z, z)", ""),
        ("def fit(self, z): super().fit(z, z)", "net.fit(x)"),
    ],
)
def test_a_compiled_model_that_keras_trains_is_traced(method, use):
    finds(script(EAGER.format("  # round-trip", method, use)))


@pytest.mark.parametrize(("arguments", "counts"), [("", (0, 0)), ("'adam'", (1, 0)), ("**settings", (1, 1))])
def test_a_model_that_is_compiled_with_no_loss_hides_none(arguments, counts):
    result = report(script(f"from elsewhere import settings\nmodel.compile({arguments})\n"))
    assert (result.findings, result.tapes, result.unchecked_tapes) == ((), *counts)


@pytest.mark.parametrize("estimate", ["y_pred", "tf.round(y_pred)"])
def test_a_loss_that_builds_on_one_of_kerass_is_followed(estimate):
    mark = "" if estimate == "y_pred" else "  # not-differentiable"
    program = script(f"""
        class Masked(keras.losses.MeanSquaredError):
            def call(self, y_true, y_pred):
                return 2 * super().call(y_true, {estimate}){mark}

        model.compile("adam", Masked())
        model.fit(x, y)
        """)
    (finds if mark else silent)(program)
    assert not report(program).unchecked_tapes


REFRESHING = """
    from scipy import stats

    def divided(a, b):
        return a / b

    for count in range(100):
        with tf.GradientTape() as tape:
            z = model(x)
            {}
            if {}:
                scale = {}
                {}
            loss = mse(y, {})
        grads = tape.gradient(loss, model.trainable_variables)
"""


@pytest.mark.parametrize("measure", ["np.std(z)", "stats.linregress(z[:, 0], z[:, 1]).slope"])
@pytest.mark.parametrize("use", ["z / scale", "divided(z, scale)"])
def test_a_value_that_is_refreshed_now_and_then_is_a_constant(measure, use):
    silent(script(REFRESHING.format("", "count % 10 == 0", measure, "", use)))


@pytest.mark.parametrize(
    ("before", "test", "inside", "use"),
    [
        ("scale = 1.0", "count % 10 == 0", "", "z / scale"),
        ("", "count % 10 == 0", "z = divided(z, scale)", "z"),
        ("", "rewards[0] > 0", "", "z / scale"),
    ],
)
def test_a_conditional_cut_that_is_not_kept_for_other_steps_is_reported(before, test, inside, use):
    finds(script(REFRESHING.format(before, test, "np.std(z)  # partial-gradient warning", inside, use)))


SALIENCY = """
class Base:
    def saliency(self, tokens):
        tokens = tf.convert_to_tensor(tokens)
        with tf.GradientTape() as tape:
            tape.watch(tokens)
            score = tf.reduce_sum(self.forward(tokens))
        return tape.gradient(score, tokens)

class Text(Base):
    def forward(self, tokens):
        return tf.nn.embedding_lookup(w, tf.cast(tokens, tf.int32)){}
"""


def test_a_subclass_that_takes_ids_need_not_support_an_inherited_saliency():
    assert not report(script(SALIENCY.format(""))).findings


def test_it_must_once_that_is_called():
    finds(script(SALIENCY.format("  # not-differentiable") + "Text().saliency(x)\n"))


@pytest.mark.parametrize("name", ["f", "cast", "step", "norm", "log_prob"])
@pytest.mark.parametrize("factor", ["z / {}(z).numpy()", "z * {}(np.tanh(z))"])
def test_the_name_of_a_parameter_says_nothing_of_what_it_does(name, factor):
    finds(script(f"""
        def train({name}):
            with tf.GradientTape() as tape:
                z = model(x)
                loss = tf.reduce_mean({factor.format(name)})  # partial-gradient warning
            return tape.gradient(loss, model.trainable_variables)
        """))
