"""The tables' examples as calls, and the many ways in which their operands can be given and described."""

import ast
import os
import random
import zlib
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from tapefix.mapping import UNKNOWN, Effect, Operand, load_table
from tapefix.mapping.inference import constant_operand, sequence_of

TABLE = load_table()
TENSORFLOW_FILE, NUMPY_FILE = TABLE.files

#: Every variation at every rank, and many more mixtures of them.
THOROUGH = bool(os.environ.get("TAPEFIX_THOROUGH"))

SHAPES_BY_RANK = [(), (4,), (3, 4), (2, 3, 4)]
AT_EVERY_RANK = ("x", "y", "p", "q", "big", "mask")
SHAPES = {
    **dict.fromkeys(("s", "t", "n"), ()),
    **dict.fromkeys(("u", "i"), (3,)),
    **dict.fromkeys(("v", "w", "rates", "grid"), (4,)),
    **dict.fromkeys(("M", "N", "P", "Q", "c"), (3, 4)),
    **dict.fromkeys(("A", "B", "S"), (4, 4)),
    **{"T": (2, 3, 4), "C": (2, 4, 4), "column": (4, 1), "single": (1, 1), "picks": (3, 1)},
    **dict.fromkeys(("points", "batch"), (2, 3)),
}
WHOLE = ("mask", "i", "n", "picks")

#: These stand for a point or for coefficients, so they keep their first size under tf.function.
UNBATCHED = ("u", "points")


@cache
def sample(name, rank):
    """The value that a name has in examples. docs/mapping.md lists them."""
    shape = SHAPES_BY_RANK[rank] if name in AT_EVERY_RANK else SHAPES[name]
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    size, sign = rng.uniform(0.15, 0.85, shape), rng.choice([-1.0, 1.0], shape)
    special = {
        "mask": lambda: np.arange(size.size).reshape(shape) % 3 != 1,
        "i": lambda: [2, 0, 1],
        "n": lambda: 3,
        "picks": lambda: [[1], [0], [-1]],
        "big": lambda: size + 1,
        "grid": lambda: np.cumsum(size) - 1,
        "c": lambda: size * sign + 1j * rng.uniform(-1, 1, shape),
        "S": lambda: size @ size.T + np.eye(4),
        **dict.fromkeys("ABC", lambda: size * sign + 2 * np.eye(4)),
        **dict.fromkeys(("p", "q", "s", "t", "P", "Q", "rates"), lambda: size),
    }
    return np.asarray(special.get(name, lambda: size * sign)())


class Given(NamedTuple):
    """One operand in one run: what Python object it is, and whether the gradient is wanted through it."""

    container: str
    value: np.ndarray
    carries: bool = False
    hidden: bool = False


class Variation(NamedTuple):
    """How the operands of an example are given, and how much the table is told about them."""

    dtype: str = "float32"
    carrier: str = "tensor"
    only: int | None = None
    others: str = "array"
    withheld: frozenset = frozenset()
    traced: bool = False
    clear: bool = False


CARRIERS = ("variable", "keras", "unstacked", "unknown")
OTHERS = ("array", "narrow", "integers", "list", "tensor", "wide", "variable", "int-tensor")
HIDDEN_OTHERS = ("?array", "?list", "?wide", "?integers")
FACTS = ("rank", "dtype", "const", "literal", "repeatable")


class Example:
    """One call from a table, at one rank."""

    def __init__(self, text, rank, callee=None):
        self.text, self.rank = text, rank
        self.node = ast.parse(text, mode="eval").body
        self.name, self.arguments, keywords = split_call(self.node)
        self.entry = TABLE.lookup(callee or self.name)
        self.parameters = self.entry.bind(len(self.arguments) - len(keywords), keywords).names
        self.samples = list(dict.fromkeys(name for each in self.arguments for name in samples_in(each)))

    def __repr__(self):
        return f"{self.text} at rank {self.rank}"

    def effects(self, operands):
        """The effect on each sample, by the parameter that it is passed in."""
        pairs = zip(self.parameters, self.arguments, strict=True)
        return {name: self.entry.effect(each, operands) for each, node in pairs for name in samples_in(node)}

    @cached_property
    def candidates(self):
        """The samples that can carry a gradient into the call."""
        effects = self.effects(
            self.operands({name: Given("array", self.value(name)) for name in self.samples})
        )
        return [n for n in self.samples if n not in WHOLE and effects[n] in (Effect.CUT, Effect.LIVE)]

    def value(self, name):
        return sample(name, self.rank)

    def variations(self, thorough=THOROUGH):
        """The plain cases, each variation alone, and seeded mixtures. A quick run takes a seeded share.

        Two things are never withheld, as docs/mapping.md says: that an operand with an axis is a scalar,
        and that a tensor holds no floats when it is the only one.
        """
        rng = random.Random(repr(self))
        chosen = [Variation(), Variation(dtype="float64"), Variation(withheld=frozenset(["rank"]))]
        chosen += [Variation(clear=True), Variation("float64", clear=True)] * bool(self.entry.singular)
        sides = range(len(self.candidates)) if len(self.samples) > 1 else ()
        if thorough:
            chosen += [*_single_variations(sides), *(_mixture(sides, rng) for _ in range(20))]
        else:
            share = 0.25 if self.rank == 2 else 0.05
            chosen += [each for each in _single_variations(sides) if rng.random() < share]
            chosen += [Variation(traced=True), _mixture(sides, rng)] * (self.rank == 2)
            chosen = [each for each in chosen if self.rank or not each.traced]
        for variation in chosen:
            vague = variation.carrier == "unknown" or variation.withheld & {"rank", "const"}
            alone = set(self.samples) & set(WHOLE) and (variation.carrier == "none" or not self.candidates)
            if self.rank == 0 and "axis" in self.parameters and vague:
                continue
            if not (alone and "dtype" in variation.withheld):
                yield variation

    def given(self, variation):
        """What each sample is under a variation."""
        candidates = self.candidates
        chosen = candidates if variation.only is None else [candidates[variation.only]]
        receiver = self.samples[:1] if self.name.startswith("numpy.ndarray.") else []
        givens = {}
        for name in self.samples:
            value = self.value(name)
            if name in chosen:
                givens[name] = _carrier(value, variation, name in receiver)
            elif not chosen or name in receiver:
                givens[name] = Given("tensor", as_dtype(value, variation.dtype))
            else:
                givens[name] = _other(value, variation)
        return givens

    def operands(self, givens, withheld=frozenset(), clear=False):
        """What the analysis would tell the table about each argument."""
        pairs = zip(self.parameters, self.arguments, strict=True)
        operands = {name: _describe(node, givens, withheld) for name, node in pairs}
        # The examples' indices may be negative, so are never called clear.
        data = (name for name in operands if clear and self.entry.effect(name, operands) is not Effect.INDEX)
        return operands | {name: operands[name]._replace(clear=True) for name in data}


def _single_variations(sides):
    yield from (Variation(carrier=carrier) for carrier in (*CARRIERS, "none"))
    yield from (Variation(withheld=frozenset([fact])) for fact in FACTS)
    yield Variation(withheld=frozenset(FACTS) - {"const"})
    yield Variation(carrier="none", withheld=frozenset(["dtype"]))
    for side in sides:
        yield from (Variation(only=side, others=others) for others in (*OTHERS, "?wide"))
        yield Variation("float64", only=side, others="?list")
        yield Variation("float64", only=side, others="list", withheld=frozenset(["dtype"]))
        yield Variation(carrier="keras", only=side)
        yield Variation(only=side, traced=True)
    yield Variation(traced=True)
    yield Variation("float64", traced=True)
    yield Variation(traced=True, withheld=frozenset(["rank"]))


def _mixture(sides, rng):
    return Variation(
        rng.choice(["float32", "float64"]),
        rng.choice(["tensor", "tensor", "none", *CARRIERS]),
        rng.choice([None, *sides, *sides]),
        rng.choice(OTHERS + HIDDEN_OTHERS),
        frozenset(fact for fact in FACTS if rng.random() < 0.35),
        rng.random() < 0.2,
        rng.random() < 0.3,
    )


def split_call(node):
    """The dotted name, the arguments with any receiver first, and the keywords of a call or attribute."""
    if isinstance(node, ast.Subscript):
        name, arguments, keywords = split_call(node.value)
        return f"{name}.{node.slice.value}", arguments, keywords
    callee = node.func if isinstance(node, ast.Call) else node
    keywords = node.keywords if isinstance(node, ast.Call) else []
    arguments = [*getattr(node, "args", ()), *(each.value for each in keywords)]
    name = ast.unparse(callee)
    root, _, rest = name.partition(".")
    if not rest:
        name = f"builtins.{name}"
    elif root in ("np", "math", "scipy", "sklearn", "keras"):
        name = f"numpy.{rest}" if root == "np" else name
    else:
        name, arguments = f"numpy.ndarray.{callee.attr}", [callee.value, *arguments]
    return name, arguments, [each.arg for each in keywords]


@cache
def samples_in(node):
    names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
    return [name for name in names if name in SHAPES or name in AT_EVERY_RANK]


def as_dtype(value, dtype):
    if value.dtype.kind == "c":
        return value.astype("complex64" if dtype == "float32" else "complex128")
    return value.astype(dtype) if value.dtype.kind == "f" else value


def _carrier(value, variation, receiver):
    value, container = as_dtype(value, variation.dtype), variation.carrier
    if container in ("unknown", "none"):
        return Given("tensor", value, carries=container == "unknown", hidden=container == "unknown")
    if container == "unstacked" and (receiver or not value.ndim):
        container = "tensor"
    return Given("variable" if container == "keras" and value.dtype.kind == "c" else container, value, True)


def _other(value, variation):
    kind, hidden = variation.others.lstrip("?"), variation.others[0] == "?"
    if kind in ("integers", "int-tensor") and value.dtype.kind == "f":
        value = np.asarray(np.round(value * 10)).astype("int64")
    elif kind == "wide":
        value = as_dtype(value, "float32" if variation.dtype == "float64" else "float64")
    elif kind in ("narrow", "tensor", "variable"):
        value = as_dtype(value, variation.dtype)
    containers = {"wide": "tensor", "int-tensor": "tensor", "narrow": "array", "integers": "array"}
    # A complex operand is always told: nothing suggests one where nothing is known.
    return Given(containers.get(kind, kind), value, hidden=hidden and value.dtype.kind != "c")


def dtype_name(dtype):
    dtype = np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
    return {"i": "int", "u": "int", "b": "bool"}.get(dtype.kind, dtype.name)


def _describe(node, givens, withheld):
    if isinstance(node, ast.Name) and node.id in givens:
        operand = _describe_given(givens[node.id], withheld)
    elif samples_in(node):
        operand = sequence_of([_describe(item, givens, withheld) for item in node.elts])
    else:
        operand = _constant(node)
        if "const" in withheld and operand.kind != "other" and operand.literal:
            return _without_constants(operand._replace(literal=False))
        return operand._replace(literal=False) if "literal" in withheld else operand
    return operand._replace(repeatable="repeatable" not in withheld)


@cache
def _constant(node):
    code = ast.unparse(node)
    operand = TABLE.constant(code.replace("np.", "numpy.")) or constant_operand(eval(code, {"np": np}))
    return operand._replace(literal="np" not in code)


def _without_constants(operand):
    return operand._replace(const=UNKNOWN, items=tuple(map(_without_constants, operand.items)))


def _describe_given(given, withheld):
    value = given.value
    complex_valued = value.dtype.kind == "c"
    if given.hidden and not complex_valued:
        return Operand(carries=given.carries)
    rank = None if "rank" in withheld else value.ndim
    dtype = None if "dtype" in withheld and not complex_valued else dtype_name(value.dtype)
    if given.container == "unstacked":
        item = _describe_given(given._replace(container="tensor", value=value[0]), withheld)
        return Operand("sequence", rank, dtype, items=(item,), carries=True)
    if given.container == "list":
        dtype = "float" if dtype == "float64" else dtype
        return Operand("sequence", rank, dtype) if value.ndim else Operand("number", 0, dtype)
    kind = "variable" if given.container == "keras" else given.container
    return Operand(kind, rank, dtype, carries=given.carries)


def examples_of(entry, callee=None):
    """Each example of an entry, at each rank if it has an operand that takes every rank."""
    for text in entry.examples:
        generic = set(samples_in(ast.parse(text))) & set(AT_EVERY_RANK)
        yield [Example(text, rank, callee) for rank in (range(4) if generic else [2])]


def entries_of(file):
    """The entries that a file writes out, without the shared parts and the namespaces."""
    keys = dict.fromkeys(file.keys.values())
    return [TABLE.lookup(key) for key in keys if key[0] != "_" and key[-1] != "*"]
