"""Other ways to write the same program. Each takes a mapping of file names to trees, and changes it.

A statement keeps its `lineno`, and one that is added has that of the statement that it came out of, or 0.
"""

import ast
import builtins
import io
import itertools
import re
import tokenize
from pathlib import Path, PurePath

from tapefix import driver
from tapefix.config import Config
from tapefix.sources import Source, Workspace

ROOT = Path("/no/such/project").absolute()
LIBRARIES = ("numpy", "tensorflow", "keras", "scipy", "math", "functools", "tensorflow_probability")
DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
# What Python or a library calls or reads by its name, or passes by keyword.
PROTOCOL = re.compile(
    r"_.*|on_\w+|\w+_step|compute_\w+|\w+_state|get_\w+|call|build|result|training|metrics|fit|predict|compile"
    r"|trainable\w*|run_eagerly|variables|weights|layers|losses|loss|optimizer|model|self|cls|\w+_size"
)
SUGGESTIVE = ("target", "label", "y_true", "y_pred", "baseline", "advantage", "mask", "weight", "reward")
REMARKS = """
# Ported from pytorch: import torch. Use GradientTape as x, or Loss as model
# tf.config.run_functions_eagerly(True); model.compile(run_eagerly=True)
'''keras.backend.set_floatx("float64")
if __name__ == "__main__": network.trainable_variables, tf.stop_gradient(x), register_keras_serializable
    def predict_step(self): with tf.GradientTape() as tape: import_module(name)
'''
"""
OTHER_EXPERIMENT = """
import tensorflow as tf

class Stump:
    def predict(self, x): return x > 0
    def get_weights(self): return []

if __name__ == "__main__":
    tf.config.run_functions_eagerly(True)
    tf.keras.backend.set_floatx("float64")
    print(Stump().predict(1))
"""


def findings(files, disguise=None):
    """Each finding's file, row, rule, level and safety, by the rows of the text that was given."""
    trees = {name: ast.parse(text) for name, text in files.items()}
    respell = (disguise(trees) if disguise else None) or str
    sources, rows = {}, {}
    for name, tree in trees.items():
        text = ast.unparse(tree) + "\n"
        pairs = zip(_statements(ast.parse(text)), _statements(tree), strict=True)
        rows[name] = {new.lineno: old.lineno for new, old in pairs}
        sources[ROOT / name] = Source.from_text(ROOT / name, respell(text))
    found = set()
    for each in driver.check([ROOT], Config(), Workspace(sources), root=ROOT).findings:
        name = each.span.path.relative_to(ROOT).as_posix()
        row = rows[name].get(each.span.start.row)
        found.add((name, row, each.code, each.severity, each.fix and each.fix.applicability))
    return {each for each in found if each[0] in files}


def _statements(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _parsed(code, row=0):
    tree = ast.parse(code)
    for each in _statements(tree):
        each.lineno = row
    return tree.body


def _nodes(trees, *kinds):
    return [node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, kinds)]


def _replace(tree, new):
    """Put `new(node)` in the place of each node for which it gives one."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new(node) or self.generic_visit(node)

    Replacer().visit(tree)


def _library_imports(tree):
    """The dotted name behind each name that only an import of a library, at the top level, binds."""
    found = {}
    for statement in tree.body:
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if isinstance(statement, ast.ImportFrom):
                found[alias.asname or alias.name] = f"{statement.module}.{alias.name}"
            else:
                first = alias.name.partition(".")[0]
                found[alias.asname or first] = alias.name if alias.asname else first
    rebound = _bound({"": tree})
    return {
        name: full for name, full in found.items() if full.split(".")[0] in LIBRARIES and name not in rebound
    }


def _bound(trees):
    names = {node.id for node in _nodes(trees, ast.Name) if not isinstance(node.ctx, ast.Load)}
    return (
        names | {node.arg for node in _nodes(trees, ast.arg)} | {n.name for n in _nodes(trees, *DEFINITIONS)}
    )


def _respell_libraries(trees, spell):
    """Write each library's name as `spell(home, name, fresh)` says, after the statement that it gives."""
    count = itertools.count()
    for tree in list(trees.values()):
        imports, spelled = _library_imports(tree), {}

        def new(node, imports=imports, spelled=spelled):
            first, _, rest = (
                ast.unparse(node).partition(".") if isinstance(node, ast.Attribute) else ("",) * 3
            )
            if first not in imports or not re.fullmatch(r"[\w.]+", rest) or isinstance(node.ctx, ast.Store):
                return None
            full = f"{imports[first]}.{rest}"
            if full not in spelled:
                spelled[full] = spell(*full.rsplit(".", 1), f"lib{next(count)}")
            return ast.parse(spelled[full][1], mode="eval").body

        _replace(tree, new)
        at = sum(getattr(each, "module", "") == "__future__" for each in tree.body)
        tree.body[at:at] = _parsed("\n".join(dict.fromkeys(code for code, _ in spelled.values())))


def full_names(trees):
    _respell_libraries(trees, lambda home, name, _: (f"import {home.split('.')[0]}", f"{home}.{name}"))


def modules_renamed(trees):
    _respell_libraries(trees, lambda home, name, new: (f"import {home} as {new}", f"{new}.{name}"))


def functions_renamed(trees):
    _respell_libraries(trees, lambda home, name, new: (f"from {home} import {name} as {new}", new))


def functions_assigned(trees):
    _respell_libraries(
        trees, lambda home, name, new: (f"import {home.split('.')[0]}\n{new} = {home}.{name}", new)
    )


def functions_from_a_neighbour(trees):
    lines = []

    def spell(home, name, new):
        lines.append(f"from {home} import {name} as {new}")
        return f"from backend_names import {new}", new

    _respell_libraries(trees, spell)
    trees["backend_names.py"] = ast.Module(_parsed("\n".join(lines)), [])


def modules_from_a_neighbour(trees):
    """The libraries are imported once, in a file from which every other takes everything."""
    shared = {}
    for tree in trees.values():
        imports = _library_imports(tree)
        for at, each in enumerate(tree.body):
            if isinstance(each, ast.Import) and all(
                (one.asname or one.name) in imports for one in each.names
            ):
                shared[ast.unparse(each)] = None
                tree.body[at : at + 1] = _parsed("from backend_names import *", each.lineno)
    trees["backend_names.py"] = ast.Module(_parsed("\n".join(shared)), [])


def _rename(trees, fresh):
    """Give the program's own variables, functions, parameters and attributes other names."""
    attributes = _nodes(trees, ast.Attribute)
    own = _bound(trees) | {each.attr for each in attributes if isinstance(each.ctx, ast.Store)}
    fixed = {*dir(builtins), *(part for name in trees for part in PurePath(name).with_suffix("").parts)}
    fixed |= {each.attr for each in attributes if ast.unparse(each.value) != "self"}
    fixed |= {each.arg for each in _nodes(trees, ast.keyword)}
    fixed |= {word for each in _nodes(trees, ast.Constant) for word in re.findall(r"\w+", str(each.value))}
    fixed |= {word for each in _nodes(trees, ast.alias) for word in re.findall(r"\w+", ast.unparse(each))}
    taken = own | fixed | {each.id for each in _nodes(trees, ast.Name)} | {each.attr for each in attributes}
    chosen = sorted(name for name in own - fixed if not PROTOCOL.fullmatch(name))
    names = dict(zip(chosen, (name for name in fresh if name not in taken), strict=False))
    for node in _nodes(trees, ast.AST):
        for field in ("id", "arg", "name", "attr"):
            if getattr(node, field, None) in names:
                setattr(node, field, names[getattr(node, field)])
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [names.get(name, name) for name in node.names]


def empty_names(trees):
    _rename(trees, map("v{}".format, itertools.count()))


def suggestive_names(trees):
    _rename(trees, (f"{name}{'_' * more}" for more in itertools.count() for name in SUGGESTIVE))


def annotations(trees):
    def new(node):
        match node:
            case ast.Assign([ast.Name(name) as target], value) if name not in declared:
                return ast.AnnAssign(target, ast.Name("object"), value, 1, lineno=node.lineno)

    declared = {name for each in _nodes(trees, ast.Global, ast.Nonlocal) for name in each.names}
    for tree in trees.values():
        members = {each: list(each.body) for each in ast.walk(tree) if isinstance(each, ast.ClassDef)}
        _replace(tree, new)
        for each, body in members.items():  # an annotation there would make a dataclass's field
            each.body = body


def keywords(trees):
    """The program's own functions get their arguments by name, in the opposite order where that is idle."""
    for tree in trees.values():
        plain = [each for each in tree.body if isinstance(each, ast.FunctionDef) and not each.decorator_list]
        bound = [each.name for each in _nodes(trees, *DEFINITIONS)] + [a.arg for a in _nodes(trees, ast.arg)]
        specs = {each.name: each.args for each in plain if bound.count(each.name) == 1}
        for call in _nodes({"": tree}, ast.Call):
            spec = specs.get(ast.unparse(call.func))
            is_spread = any(isinstance(each, ast.Starred) for each in call.args)
            if spec and not (spec.vararg or spec.posonlyargs or is_spread):
                named = [
                    ast.keyword(name.arg, code) for name, code in zip(spec.args, call.args, strict=False)
                ]
                is_idle = all(isinstance(each, ast.Name | ast.Constant) for each in call.args)
                call.args, call.keywords = [], (named[::-1] if is_idle else named) + call.keywords


def temporaries(trees):
    """The call that a call is given first is made by a statement of its own."""
    count = itertools.count()

    def split(statement):
        match statement:
            case ast.Assign(value=ast.Call(function, [ast.Call() as inner, *_]) as outer) | ast.Return(
                ast.Call(function, [ast.Call() as inner, *_]) as outer
            ) if re.fullmatch(r"[\w.]+", ast.unparse(function)):
                outer.args[0] = ast.Name(f"step_{next(count)}")
                return [*split(ast.Assign([outer.args[0]], inner, lineno=statement.lineno)), statement]
        return [statement]

    _split_statements(trees, split)


def tape_made_first(trees):
    """`tape = tf.GradientTape()` stands before `with tape:`, and `gradient` gets its arguments by name."""

    def split(statement):
        match statement:
            case ast.With([ast.withitem(ast.Call(function) as made, ast.Name() as name) as item]):
                if ast.unparse(function).endswith("GradientTape"):
                    item.context_expr, item.optional_vars = name, None
                    return [ast.Assign([name], made, lineno=statement.lineno), statement]
        return [statement]

    _split_statements(trees, split)
    for call in _nodes(trees, ast.Call):
        if ast.unparse(call.func).endswith("tape.gradient") and len(call.args) == 2:
            call.keywords[:0], call.args = map(ast.keyword, ("target", "sources"), call.args), []


def _split_statements(trees, split):
    for block in _nodes(trees, ast.Module, ast.FunctionDef, ast.With, ast.For, ast.If):
        block.body = [each for statement in block.body for each in split(statement)]


def another_experiment(trees):
    """A script stands beside it that has other settings and namesakes, and that shares no code with it."""
    trees["other_experiment.py"] = ast.parse(OTHER_EXPERIMENT)


def inside_main(trees):
    """What a script does stands in a function."""
    tree = trees.get("main.py")
    if tree and not _nodes(trees, ast.Global) and not re.search(r"\b(globals|vars)\(", ast.unparse(tree)):
        start, guard = _parsed("def main_():\n    pass\nif __name__ == '__main__':\n    main_()")
        start.body += (each for each in tree.body if not isinstance(each, ast.Import | ast.ImportFrom))
        tree.body = [*(each for each in tree.body if each not in start.body), start, guard]


def spaces(trees):
    """A space stands between any two tokens."""

    def respell(text):
        lines, strings = text.splitlines(keepends=True), 0
        for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline))):
            strings += {"FSTRING_END": 1, "FSTRING_START": -1}.get(tokenize.tok_name[token.type], 0)
            if token.type == tokenize.OP and token.string in "(.,=" and not strings:
                (row, start), (_, end) = token.start, token.end
                before = lines[row - 1][:start]
                lines[row - 1] = f"{before}{' ' * bool(before.strip())}{token.string} {lines[row - 1][end:]}"
        return "".join(lines)

    return respell


def tabs(trees):
    return lambda text: re.sub(r"(?m)^(    )+", lambda indent: "\t" * (len(indent[0]) // 4), text)


def remarks(trees):
    return lambda text: text + REMARKS


def large_package(trees):
    trees["__init__.py"] = ast.parse("")
    trees["labels.py"] = ast.parse(f"LABELS = {'label ' * 100_000!r}.split()")


def crowd(trees):
    trees.update({f"attempt_{n}.py": trees["main.py"] for n in range(12) if "main.py" in trees})


DISGUISES = [
    *(full_names, modules_renamed, functions_renamed, functions_assigned),
    *(functions_from_a_neighbour, modules_from_a_neighbour),
    *(empty_names, suggestive_names, annotations, keywords, temporaries, inside_main, spaces, tabs, remarks),
    *(tape_made_first, large_package, crowd, another_experiment),
]
