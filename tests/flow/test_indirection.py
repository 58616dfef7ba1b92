"""Cuts behind registries, decorators, special methods, copies and callbacks."""

import pytest
from expectations import finds, script, silent


def test_a_registry_is_filled_by_the_modules_that_import_it():
    main = script("""
        from reg import build
        import losses

        with tf.GradientTape() as tape:
            loss = build("l2")(y, model(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """)
    reg = """
        REG = {}

        def register(name):
            def deco(f):
                REG[name] = f
                return f

            return deco

        def build(n):
            return REG[n]
    """
    losses = """
        import numpy as np
        import tensorflow as tf
        from reg import register

        @register("l1")
        def l1(a, b):
            return tf.reduce_mean(tf.abs(a - b))

        @register("l2")
        def l2(a, b):
            return tf.constant(np.mean((a - b) ** 2))  # numpy-call
    """
    finds({"main.py": main, "reg.py": reg, "losses.py": losses})


def test_a_function_may_be_registered_under_its_own_name():
    main = script("""
        from reg import REG

        with tf.GradientTape() as tape:
            loss = REG["l2"](y, model(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """)
    reg = """
        import numpy as np
        import tensorflow as tf
        REG = {}

        def register(f):
            REG[f.__name__] = f
            return f

        @register
        def l1(a, b):
            return tf.reduce_mean(tf.abs(a - b))

        @register
        def l2(a, b):
            return tf.constant(np.mean((a - b) ** 2))  # numpy-call
    """
    finds({"main.py": main, "reg.py": reg})


def test_a_class_may_be_registered_with_an_object():
    finds(script("""
        class Registry:
            def __init__(self):
                self.d = {}

            def add(self, name):
                def deco(c):
                    self.d[name] = c
                    return c

                return deco

            def make(self, n):
                return self.d[n]()

        R = Registry()

        @R.add("a")
        class A:
            def __call__(self, a, b):
                return tf.constant(np.mean((a - b) ** 2))  # numpy-call

        with tf.GradientTape() as tape:
            loss = R.make("a")(y, model(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_decorator_may_be_an_attribute_of_a_module():
    main = script("""
        import util

        @util.to_float
        def d(a, b):
            return tf.reduce_mean((a - b) ** 2)

        with tf.GradientTape() as tape:
            loss = tf.constant(d(y, model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """)
    util = """
        def to_float(f):
            def g(*a):
                return float(f(*a))  # round-trip

            return g
    """
    finds({"main.py": main, "util.py": util})


def test_a_module_may_be_imported_by_its_name():
    main = script("""
        import importlib

        mod = importlib.import_module("ls")
        with tf.GradientTape() as tape:
            loss = mod.f(model(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """)
    ls = """
        import numpy as np
        import tensorflow as tf
        def f(a):
            return tf.constant(np.sum(a))  # numpy-call
    """
    finds({"main.py": main, "ls.py": ls})


def test_an_assignment_runs_the_setter_of_a_property():
    finds(script("""
        class S:
            @property
            def v(self):
                return self._v

            @v.setter
            def v(self, t):
                self._v = np.asarray(t)  # round-trip

        s = S()
        with tf.GradientTape() as tape:
            s.v = model(x)
            loss = mse(y, s.v)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_item_assignment_runs_its_method():
    finds(script("""
        class B:
            def __init__(self):
                self.d = {}

            def __setitem__(self, k, v):
                self.d[k] = np.array(v)  # round-trip

            def __getitem__(self, k):
                return self.d[k]

        b = B()
        with tf.GradientTape() as tape:
            b["o"] = model(x)
            loss = mse(y, b["o"])
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_proxy_hands_on_the_methods_of_what_it_wraps():
    finds(script("""
        class Inner:
            def score(self, a):
                return np.tanh(a)  # numpy-call

        class P:
            def __init__(self, i):
                self.i = i

            def __getattr__(self, n):
                return getattr(self.i, n)

        with tf.GradientTape() as tape:
            loss = mse(y, P(Inner()).score(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_unary_operators_run_their_methods():
    finds(script("""
        class V:
            def __init__(self, t):
                self.t = t

            def __neg__(self):
                return V(np.negative(self.t))  # numpy-call

            def __abs__(self):
                return tf.abs(self.t)

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(abs(-V(model(x))))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_augmented_assignment_runs_its_method():
    finds(script("""
        class M:
            def __init__(self):
                self.t = 0.0

            def __iadd__(self, v):
                self.t += float(v)  # round-trip
                return self

        m = M()
        with tf.GradientTape() as tape:
            m += mse(y, model(x))
            loss = tf.constant(m.t)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_queue_holds_values():
    finds(script("""
        import queue

        q = queue.Queue()
        with tf.GradientTape() as tape:
            q.put(model(x).numpy())  # round-trip
            loss = mse(y, q.get())
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_fields_of_an_object_may_be_listed():
    finds(script("""
        import dataclasses

        @dataclasses.dataclass
        class S:
            a: object
            b: object

        with tf.GradientTape() as tape:
            s = S(mse(y, model(x)), np.abs(model(x)).mean())  # numpy-call
            loss = sum(vars(s).values())
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_exit_stack_opens_a_tape():
    finds(script("""
        import contextlib

        with contextlib.ExitStack() as st:
            tape = st.enter_context(tf.GradientTape())
            loss = tf.reduce_sum(np.square(model(x)))  # numpy-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_copy_of_a_variable_has_no_history():
    finds(script("""
        import copy

        with tf.GradientTape() as tape:
            v = copy.deepcopy(w)  # variable-assignment
            loss = tf.reduce_sum(x * v)
        grads = tape.gradient(loss, w)
    """))


def test_the_copy_of_a_model_has_weights_of_its_own():
    finds(script("""
        import copy

        with tf.GradientTape() as tape:
            m2 = copy.deepcopy(model)  # variable-assignment
            loss = mse(y, m2(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_copy_may_be_a_fixed_point_of_reference():
    silent(script("""
        import copy

        anchor = copy.deepcopy(w)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((w - anchor) ** 2) + tf.reduce_sum(x * w)
        grads = tape.gradient(loss, w)
    """))


def test_a_copy_may_be_the_source():
    silent(script("""
        import copy

        with tf.GradientTape() as tape:
            fast = copy.deepcopy(w)
            loss = tf.reduce_sum(x * fast)
        grads = tape.gradient(loss, fast)
    """))


def test_a_pickle_has_no_history():
    finds(script("""
        import pickle

        with tf.GradientTape() as tape:
            blob = pickle.dumps(model(x))  # foreign-call
            loss = mse(y, pickle.loads(blob))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_evaluate_gives_the_reading_of_a_metric():
    finds(script("""
        model.compile("adam", "mse")
        with tf.GradientTape() as tape:
            loss = tf.constant(model.evaluate(x, y))  # not-differentiable
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_keras_hands_back_an_activation_that_is_a_function():
    finds(script("""
        class L(keras.layers.Layer):
            def __init__(self, a):
                super().__init__()
                self.a = keras.activations.get(a)
                self.d = keras.layers.Dense(3)

            def call(self, h):
                return self.a(self.d(h))

        l = L(lambda t: np.tanh(t))  # numpy-call
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(l(x))
        grads = tape.gradient(loss, l.trainable_variables)
    """))


def test_an_activity_regulariser_adds_a_term():
    finds(script("""
        def reg(a):
            return 0.1 * np.abs(a).sum()  # numpy-call

        m = keras.Sequential([keras.layers.Dense(3, activity_regularizer=reg)])
        with tf.GradientTape() as tape:
            loss = mse(y, m(x)) + tf.add_n(m.losses)
        grads = tape.gradient(loss, m.trainable_variables)
    """))


def test_the_step_of_a_scan_is_followed():
    finds(script("""
        with tf.GradientTape() as tape:
            o = tf.scan(lambda a, b: a + np.tanh(b), model(x))  # numpy-call
            loss = tf.reduce_sum(o)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_combinations_are_followed():
    finds(script("""
        import itertools

        with tf.GradientTape() as tape:
            z = model(x)
            loss = mse(y, z) + sum(np.dot(a, b) for a, b in itertools.combinations(z, 2))  # numpy-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_list_that_a_loop_reads_and_extends_feeds_later_turns():
    finds(script("""
        with tf.GradientTape() as tape:
            window = list(x[0])
            for _ in range(3):
                window.append(model(np.array([window[-3:]]))[0, 0])  # partial-gradient warning
            loss = tf.reduce_sum(tf.stack(window[3:]) ** 2)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_steps_of_a_recurrence_are_not_separate_passes():
    finds(script("""
        W = tf.Variable(tf.eye(3))
        with tf.GradientTape() as tape:
            h = tf.zeros((6, 3))
            for t in range(4):
                h = np.tanh(h) @ W + x  # partial-gradient warning
            loss = mse(y, h)
        grads = tape.gradient(loss, W)
    """))


def test_a_popped_key_is_no_term():
    silent(script("""
        with tf.GradientTape() as tape:
            o = model(x)
            d = {"mse": mse(y, o), "acc": np.mean(np.abs(o))}
            acc = d.pop("acc")
            loss = tf.add_n(list(d.values()))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_deleted_key_is_no_term():
    silent(script("""
        with tf.GradientTape() as tape:
            o = model(x)
            d = {"mse": mse(y, o), "acc": np.mean(np.abs(o))}
            print(d)
            del d["acc"]
            loss = sum(d.values())
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_popped_item_is_no_term():
    silent(script("""
        with tf.GradientTape() as tape:
            o = model(x)
            d = [mse(y, o), tf.reduce_sum(o), np.mean(np.abs(o))]
            acc = d.pop()
            loss = sum(d)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_least_of_some_records_is_one_of_them():
    silent(script("""
        with tf.GradientTape() as tape:
            cands = [(float(l), l) for l in (mse(y, model(x + i)) for i in range(4))]
            loss = min(cands, key=lambda p: p[0])[1]
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_keyword_that_was_not_given_is_absent():
    silent(script("""
        def fwd(a, **kw):
            o = model(a)
            if kw.get("as_numpy"):
                o = o.numpy()
            if "detach" in kw:
                o = np.array(o)
            return o

        with tf.GradientTape() as tape:
            loss = mse(y, fwd(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_members_of_an_enumeration_are_told_apart():
    silent(script("""
        from enum import Enum, auto

        class Mode(Enum):
            TRAIN = auto()
            EVAL = auto()

        def fwd2(a, mode):
            o = model(a)
            if mode != Mode.EVAL:
                return o
            return o.numpy()

        with tf.GradientTape() as tape:
            loss = mse(y, fwd2(x, Mode.TRAIN))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_fall_back_of_a_dispatched_function_is_not_blamed():
    silent(script("""
        from functools import singledispatch

        @singledispatch
        def ex(a):
            return np.exp(a)

        @ex.register(tf.Tensor)
        def _(a):
            return tf.exp(a)

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(ex(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_type_of_a_tensor_is_no_array():
    silent(script("""
        def ex(a):
            if type(a) is np.ndarray or type(a) == float:
                return np.exp(a)
            return tf.exp(a)

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(ex(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_tensor_is_no_scalar():
    silent(script("""
        def ex(a):
            return math.exp(a) if np.isscalar(a) else tf.exp(a)

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(ex(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_tensor_is_no_number():
    silent(script("""
        import numbers

        def ex(a):
            return (
                np.exp(a)
                if isinstance(a, (numbers.Number, np.generic, np.ndarray))
                else tf.exp(a)
            )

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(ex(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_method_that_would_refuse_the_call_is_not_the_one_that_runs():
    silent(script("""
        class Old:
            def infer(self, a):
                return model(a).numpy()

        class New:
            def infer(self, a, raw=False):
                return model(a)

        net = Old() if settings.legacy else New()
        with tf.GradientTape() as tape:
            loss = mse(y, net.infer(x, raw=True))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_subclass_of_dict_holds_values():
    finds(script("""
        class Log(dict):
            def add(self, k, v):
                self[k] = float(v)  # round-trip

        with tf.GradientTape() as tape:
            d = Log()
            d.add("a", mse(y, model(x)))
            loss = tf.constant(sum(d.values()))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_keys_of_a_subclass_of_dict_are_told_apart():
    silent(script("""
        class Out(dict):
            __getattr__ = dict.__getitem__

        with tf.GradientTape() as tape:
            o = model(x)
            d = Out(loss=mse(y, o), mae=np.mean(np.abs(o)))
            loss = d["loss"]
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_fields_of_a_library_record_are_told_apart():
    silent(script("""
        from somelib import Bunch

        with tf.GradientTape() as tape:
            o = model(x)
            d = Bunch(loss=mse(y, o), mae=np.mean(np.abs(o)))
            loss = d.loss
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_item_getter_takes_only_its_key():
    silent(script("""
        from operator import itemgetter

        with tf.GradientTape() as tape:
            o = model(x)
            d = {"l": mse(y, o), "m": np.mean(o)}
            loss = itemgetter("l")(d)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_the_largest_of_some_records_are_records():
    silent(script("""
        import heapq

        with tf.GradientTape() as tape:
            ls = [(float(l), l) for l in xent(actions, model(x))]
            loss = sum(l for _, l in heapq.nlargest(3, ls, key=lambda p: p[0]))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_key_that_a_literal_lacks_is_absent():
    silent(script("""
        W = {"mse": 1.0}
        with tf.GradientTape() as tape:
            o = model(x)
            d = {"mse": mse(y, o), "mae": np.mean(np.abs(o))}
            loss = sum(W[k] * d[k] for k in d if k in W)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_global_may_be_replaced_from_another_module():
    main = script("""
        import cfg

        cfg.act = np.tanh
        with tf.GradientTape() as tape:
            loss = mse(y, cfg.f(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """)
    cfg = """
        import numpy as np
        import tensorflow as tf
        act = tf.tanh

        def f(v):
            return act(v)  # numpy-call
    """
    finds({"main.py": main, "cfg.py": cfg})


def test_a_function_may_be_looked_up_among_the_globals():
    finds(script("""
        def l2(v):
            return tf.constant(np.sum(v))  # numpy-call

        with tf.GradientTape() as tape:
            loss = globals()["l2"](model(x))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_iterator_gives_what_its_method_does():
    finds(script("""
        class Roll:
            def __init__(self):
                self.n = 0

            def __iter__(self):
                return self

            def __next__(self):
                self.n += 1
                if self.n > 3:
                    raise StopIteration
                return model(x).numpy()  # round-trip

        with tf.GradientTape() as tape:
            loss = tf.add_n([mse(y, o) for o in Roll()])
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_frozen_record_may_convert_its_field():
    finds(script("""
        import dataclasses

        @dataclasses.dataclass(frozen=True)
        class P:
            v: object

            def __post_init__(self):
                object.__setattr__(self, "v", np.asarray(self.v))  # round-trip

        with tf.GradientTape() as tape:
            loss = mse(y, P(model(x)).v)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_attributes_may_be_set_through_the_dict_of_an_object():
    finds(script("""
        class P:
            def __init__(self, **kw):
                self.__dict__.update(kw)

        with tf.GradientTape() as tape:
            loss = mse(y, P(v=model(x).numpy()).v)  # round-trip
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_counter_adds_up_terms():
    finds(script("""
        from collections import Counter

        with tf.GradientTape() as tape:
            c = Counter()
            c["a"] += float(mse(y, model(x)))  # round-trip
            loss = tf.constant(sum(c.values()))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_dict_may_be_made_from_keys():
    finds(script("""
        with tf.GradientTape() as tape:
            d = dict.fromkeys(["a", "b"], 0.0)
            d["a"] += mse(y, model(x))
            d["b"] += np.abs(model(x)).mean()  # numpy-call
            loss = sum(d.values())
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_numpy_function_may_be_a_decorator():
    finds(script("""
        @tf.numpy_function(Tout=tf.float32)
        def sim(v):
            return np.sin(v)

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(sim(model(x)))  # foreign-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_vectorize_may_be_a_decorator():
    finds(script("""
        @np.vectorize
        def f(v):
            return v * v

        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(f(model(x)))  # foreign-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_result_may_be_written_to_out():
    finds(script("""
        buf = np.empty((6, 3), "float32")
        with tf.GradientTape() as tape:
            np.multiply(model(x), 2, out=buf)  # numpy-call
            loss = mse(y, buf)
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_a_sparse_matrix_multiplies_in_scipy():
    finds(script("""
        import scipy.sparse as sps

        A = sps.eye(6).tocsr()
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(A @ model(x))  # foreign-call
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_sympy_may_write_tensorflow_ops():
    silent(script("""
        import sympy as sp

        s = sp.Symbol("s")
        f = sp.lambdify(s, sp.sin(s), "tensorflow")
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(f(model(x)))
        grads = tape.gradient(loss, model.trainable_variables)
    """))


def test_an_init_scope_runs_eagerly():
    silent(script("""
        @tf.function
        def step():
            with tf.GradientTape() as tape:
                with tf.init_scope():
                    k = float(w.numpy()[0])
                loss = k * mse(y, model(x))
            grads = tape.gradient(loss, model.trainable_variables)

        step()
    """))


def test_asking_for_a_static_value_does_not_raise():
    silent(script("""
        @tf.function
        def step(a):
            with tf.GradientTape() as tape:
                n = tf.get_static_value(tf.shape(a)[0])
                loss = mse(y, model(a)) / np.sqrt(n) * np.log(a.shape[1]) * np.mean(x.numpy())
            grads = tape.gradient(loss, model.trainable_variables)

        step(x)
    """))


@pytest.mark.parametrize(
    "launch",
    [
        "from absl import app; app.run(main)",
        "tf.compat.v1.app.run(main=main)",
        "tf.compat.v1.app.run()",
        "import fire; fire.Fire(main)",
        "import typer; typer.run(main)",
    ],
)
def test_a_launcher_runs_its_main_function(launch):
    trainer = script("""
        def slope(network):
            with tf.GradientTape() as tape:
                loss = mse(y, network(x))
            return tape.gradient(loss, model.trainable_variables)

        def choose():
            return slope

        def loop():
            return choose()

        def stage():
            return loop()
        """)
    main = script(f"""
        from trainer import model, stage

        def main(argv):
            stage()(lambda z: np.tanh(model(z)))  # numpy-call

        {launch}
        """)
    finds({"trainer.py": trainer, "main.py": main})


@pytest.mark.parametrize("objective", ["self.evaluate", "lambda flat: self.evaluate(flat)"])
def test_an_optimiser_of_another_library_comes_to_the_tape_through_its_objective(objective):
    solver = script(f"""
        from scipy.optimize import fmin_l_bfgs_b

        class Solver:
            def __init__(self, network):
                self.network = network

            def slope(self):
                with tf.GradientTape() as tape:
                    loss = mse(y, self.network(x))
                return loss, tape.gradient(loss, self.network.trainable_variables)

            def evaluate(self, flat):
                loss, grads = self.slope()
                return loss.numpy(), np.concatenate([each.numpy().flatten() for each in grads])

            def solve(self):
                fmin_l_bfgs_b({objective}, np.zeros(3))
        """)
    main = script("""
        from solver import Solver

        class Net(keras.Model):
            def __init__(self):
                super().__init__()
                self.inner = mlp()

            def call(self, inputs):
                return np.tanh(self.inner(inputs))  # numpy-call

        Solver(Net()).solve()
        """)
    finds({"solver.py": solver, "main.py": main})
