"""Values are followed through Python's own constructs. Each program has one cut, or none."""

import pytest
from expectations import finds, script, silent, step

CARRIERS = {
    "starred call": "loss = tf.add(*[cut, 1.0])",
    "keyword dict": "loss = (lambda a, b: a + b)(**{'a': cut, 'b': 1.0})",
    "starred target": "first, *rest = [1.0, 2.0, cut]\nloss = rest[-1]",
    "swap": "a, b = cut, 1.0\na, b = b, a\nloss = b",
    "walrus": "loss = (kept := cut) * 0 + kept",
    "conditional": "loss = cut if len(x) > 2 else cut * 2",
    "or": "loss = None or cut",
    "dict comprehension": "loss = {k: v for k, v in [('a', cut)]}['a']",
    "dict update": "d = {}\nd.update(a=cut)\nloss = sum(d.values())",
    "setdefault": "d = {}\nd.setdefault('a', []).append(cut)\nloss = tf.add_n(d['a'])",
    "zip star": "r = []\nfor i in range(9):\n    r.append((i, cut))\n_, got = zip(*r)\nloss = sum(got)",
    "map": "loss = sum(map(lambda v: v * 2, [cut]))",
    "reduce": "import functools\nloss = functools.reduce(lambda a, b: a + b, [1.0, cut])",
    "partial": "from functools import partial\nloss = partial(lambda k, v: k * v, 2.0)(cut)",
    "generator": "def terms():\n    yield 1.0\n    yield cut\nloss = sum(terms())",
    "nonlocal": (
        "def outer():\n    total = 0.0\n    def add(v):\n        nonlocal total\n        total += v\n"
        "    add(cut)\n    return total\nloss = outer()"
    ),
    "global": "def keep(v):\n    global kept\n    kept = v\nkeep(cut)\nloss = kept",
    "try": "try:\n    loss = cut\nexcept ValueError:\n    loss = 0.0",
    "while": "loss, n = 0.0, 0\nwhile n < 5:\n    if n == 3:\n        loss = loss + cut\n    n += 1",
    "match": "match 'l1':\n    case 'l2':\n        loss = 0.0\n    case _:\n        loss = cut",
    "named tuple": "from collections import namedtuple\nP = namedtuple('P', 'a b')\nloss = P(1.0, b=cut).b",
    "typed tuple": (
        "import typing\nclass P(typing.NamedTuple):\n    a: float\n    def twice(self):\n"
        "        return 2 * self.a\nloss = P(cut).twice()"
    ),
    "property": (
        "class Box:\n    def __init__(self, v):\n        self._v = v\n    @property\n    def v(self):\n"
        "        return self._v\nloss = Box(cut).v"
    ),
    "class method": (
        "class Box:\n    @classmethod\n    def of(cls, v):\n        box = cls()\n        box.v = v\n"
        "        return box\nloss = Box.of(cut).v"
    ),
    "super": (
        "class A:\n    def f(self, v):\n        return v\nclass B(A):\n    def f(self, v):\n"
        "        return super().f(v) + 1\nloss = B().f(cut)"
    ),
    "operator method": "class N:\n    def __add__(self, v):\n        return v\nloss = N() + cut",
    "decorator": (
        "def doubled(f):\n    def run(*a, **k):\n        return 2 * f(*a, **k)\n    return run\n"
        "@doubled\ndef same(v):\n    return v\nloss = same(v=cut)"
    ),
    "recursion": "def down(v, n):\n    return v if n < 1 else down(v, n - 1)\nloss = down(cut, len(x))",
    "getattr": "import types\nloss = getattr(types.SimpleNamespace(v=cut), 'v')",
    "cond": "loss = tf.cond(tf.size(x) > 1, lambda: cut, lambda: cut * 2)",
    "while_loop": "_, loss = tf.while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, t + cut), [0, 0.0])",
    "map_structure": "loss = tf.nest.map_structure(lambda v: v * 2, {'a': cut})['a']",
}


@pytest.mark.parametrize("carrier", CARRIERS.values(), ids=CARRIERS)
def test_a_cut_is_followed_to_the_target(carrier):
    finds(
        step(f"\ncut = np.sum(model(x))  # numpy-call\n{carrier}\nloss = loss + tf.reduce_sum(model(x2))\n")
    )


@pytest.mark.parametrize("carrier", CARRIERS.values(), ids=CARRIERS)
def test_the_same_way_is_silent_for_a_live_value(carrier):
    silent(step(f"\ncut = tf.reduce_sum(model(x))\nlogged = np.sum(cut)\n{carrier}\n"))


APART = {
    "tuple items": "loss, _ = live, cut",
    "dict keys": "loss = {'a': live, 'b': cut}['a']",
    "instances": "class B:\n    def __init__(s, v):\n        s.v = v\na, b = B(live), B(cut)\nloss = a.v",
    "two calls": "def same(v):\n    return v\nshown = same(cut)\nloss = same(live)",
    "flag": "def f(a, b, on=True):\n    if on:\n        return a\n    return b\nloss = f(live, cut)",
    "overwritten attribute": "import types\nbox = types.SimpleNamespace(v=cut)\nbox.v = live\nloss = box.v",
    "raising branch": "loss = live\nif cut > 1e9:\n    loss = cut\n    raise ValueError(loss)",
    "shadowing": "loss = live\ndef f(loss):\n    return loss\nf(cut)",
    "comprehension scope": "loss = live\nshown = [loss for loss in [cut]]",
}


@pytest.mark.parametrize("code", APART.values(), ids=APART)
def test_values_that_travel_together_are_told_apart(code):
    silent(step(f"\nlive = tf.reduce_sum(model(x))\ncut = np.sum(live)\n{code}\n"))


def test_a_local_called_np_is_not_numpy():
    silent(step("\nloss = (lambda np: np.reduce_sum(model(x)))(tf)\n"))


def test_what_numpy_makes_to_be_called_computes_in_numpy():
    finds(step("\nloss = tf.reduce_sum(np.poly1d([1, 2])(model(x)))  # foreign-call\n"))


def test_joining_by_subscript_is_a_numpy_call():
    finds(step("\nloss = tf.reduce_sum(np.r_[model(x), y])  # numpy-call\n"))


def test_a_layer_taken_from_a_model_has_its_weights():
    silent(step("\nloss = tf.reduce_sum(layer(x))\n", before="layer = model.get_layer('dense')"))


def test_a_tape_opened_by_a_context_manager_records_the_block():
    finds(script("""
        import contextlib

        @contextlib.contextmanager
        def recording():
            with tf.GradientTape() as tape:
                yield tape

        with recording() as tape:
            loss = tf.reduce_sum(np.abs(model(x)))  # numpy-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_tape_behind_an_early_return_is_still_checked():
    finds(script("""
        def train(net, batch, enabled=False):
            if not enabled:
                return
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(np.abs(net(batch)))  # numpy-call
            return tape.gradient(loss, net.trainable_variables)

        train(model, x)
    """))


def test_weights_made_in_build_are_sources_though_asked_for_before_the_first_call():
    finds(script("""
        class Scale(keras.layers.Layer):
            def build(self, shape):
                self.k = self.add_weight(shape=())

            def call(self, v):
                return v * np.exp(self.k)  # numpy-call

        net = keras.Sequential([keras.Input((3,)), Scale(), keras.layers.Dense(1)])
        weights = net.trainable_variables
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(net(x))
        grads = tape.gradient(loss, weights)
    """))


def test_a_field_of_a_numpy_result_is_followed():
    finds(step("\nloss = tf.constant(np.linalg.slogdet(model(x[:3])).logabsdet)  # numpy-call\n"))


def test_a_predict_that_takes_other_arguments_is_not_that_of_keras():
    silent(script("""
        def train(detector, images, shapes):
            with tf.GradientTape() as tape:
                loss = detector.predict(images, shapes)
            return tape.gradient(loss, detector.trainable_variables)
    """))


@pytest.mark.parametrize("maker", ["mlp()", "load_somehow()"])
def test_a_weight_that_is_bound_to_a_tensor_passes_its_gradient_on(maker):
    silent(step(f"""
        fast = {maker}
        fast.set_weights(model.get_weights())
        for j in range(len(fast.layers)):
            fast.layers[j].kernel = model.layers[j].kernel * 0.9
        loss = tf.reduce_sum(fast(x))
    """))


def test_a_list_of_layers_has_their_weights():
    finds(step("\nloss = tf.constant(np.sum(model(x)))  # numpy-call\n", by="[model].trainable_variables"))


def test_a_printed_list_that_is_also_read_still_feeds_the_next_turn():
    finds(
        script("""
        with tf.GradientTape() as tape:
            states = [x]
            for _ in range(steps):
                out = model(states[-1])
                states.append(out.numpy())  # partial-gradient warning
                print(states[-1])
            loss = mse(y, out)
        grads = tape.gradient(loss, model.trainable_variables)
    """),
        strict=True,
    )


@pytest.mark.parametrize("arguments", ["z, top", "x=z, y=top", "y=top, x=z"])
def test_the_order_of_keywords_does_not_change_which_operand_is_which(arguments):
    silent(step(f"""
        z = model(x)
        top = np.max(z)
        loss = top + tf.math.log(tf.reduce_sum(tf.exp(tf.subtract({arguments}))))
    """))
