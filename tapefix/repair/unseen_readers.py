"""Code that was never followed, but that reads what has become a tensor, or may call a function by name."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from tapefix.graph.nodes import Handover, Hold, handover_of
from tapefix.graph.objects import Function
from tapefix.graph.values import HOST, Kind, Value
from tapefix.interpreter.containers import leaves
from tapefix.project import Module, Project, scopes
from tapefix.project.imports import name_of
from tapefix.repair.changes import Change, Wrap
from tapefix.repair.graph_index import FunctionCode, GraphIndex, definition_of, names_bound_in
from tapefix.repair.retyped import NoRepair, Retyped, Rewrite
from tapefix.repair.shapes import own_nodes
from tapefix.repair.subgraph import Subgraph
from tapefix.verdicts.diagnosis import spelled


def conversions(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Module, Change]]:
    """The changes that give such readers what they had, whenever they may be called."""
    promoted = {value for value in after if value.kind in HOST}
    for frame in {value.frame for value in promoted} | subgraph.frames:
        bound = ((name, value.origin.changed or value) for name, value in frame.scope.names.items())
        names = {name: value for name, value in bound if value in promoted}
        for function in _unseen(subgraph, frame.module, definition_of(frame)) if names else ():
            own = names_bound_in(function)
            for node in ast.walk(function):
                if isinstance(node, ast.Name) and node.id in names.keys() - own:
                    yield from _read(frame.module, node, names[node.id])
    for held in promoted:
        owner = held.frame.function.cls if held.frame.function else None
        if isinstance(held, Hold) and held.handover is Handover.ATTRIBUTE and owner is not None:
            for method in _unseen(subgraph, held.frame.module, owner.definition):
                # An operator's other parameter is nearly always of the same class.
                peers = method.args.args[1:2] if getattr(method, "name", "").startswith("__") else []
                spellings = {f"{name}.{held.name}" for name in ("self", *(each.arg for each in peers))}
                for node in ast.walk(method):
                    if isinstance(node, ast.Attribute) and ast.unparse(node) in spellings:
                        yield from _read(held.frame.module, node, held)


def of_objects(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The guess that a library which is handed a whole object does not mind the tensor that is now in it."""
    for user, instance in subgraph.index.handed_objects:
        fields = ((key, leaf) for key, held in instance.fields.items() for leaf in leaves(held))
        name = next((key for key, held in fields if held in after and held.kind in HOST), "")
        if name:
            yield user, Rewrite(guess=f"that {spelled(user)} takes an object whose `{name}` is a tensor")


def of_attributes(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The guess that code which never ran, such as a callback, reads another attribute of the same name."""
    held = (each for each in after if isinstance(each, Hold) and each.handover is Handover.ATTRIBUTE)
    tensors = {each.name: each for each in held if each.kind in HOST}
    modules = {frame.module for graph in subgraph.index.graphs for frame in graph.frames} if tensors else ()
    for module in sorted(modules, key=lambda each: each.path):
        for node in (node for each in subgraph.index.unseen_functions(module) for node in ast.walk(each)):
            if not isinstance(node, ast.Attribute) or node.attr not in tensors:
                continue
            writer = tensors[node.attr].frame.function
            is_own = writer and writer.cls and writer.cls.definition in module.ancestors(node)
            if not is_own and ast.unparse(node.value) != "self" and _needs_old_type(module, node):
                guess = f"that `{ast.unparse(node)}` on line {node.lineno} may be a tensor"
                yield tensors[node.attr], Rewrite(guess=guess)


def of_managers(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The guess that the generator behind a `with`, which goes on afterwards, takes what the block stores."""
    stored = (each for each in after if handover_of(each) in (Handover.STORED, Handover.ATTRIBUTE))
    for held in (each for each in stored if each.kind in HOST):
        module = held.frame.module
        named = {each.id for each in ast.walk(module.statement_of(held.node)) if isinstance(each, ast.Name)}
        blocks = (each for each in module.ancestors(held.node) if isinstance(each, ast.With))
        for item in (item for block in blocks for item in block.items):
            is_generator = any(each.yielded for each in subgraph.index.frames_from.get(item.context_expr, ()))
            target = item.optional_vars
            if is_generator and isinstance(target, ast.Name) and target.id in named:
                manager = module.code(item.context_expr)
                yield held, Rewrite(guess=f"that `{manager}` takes a tensor in `{target.id}` when it ends")


def of_namespaces(subgraph: Subgraph, after: Mapping[Value, Retyped]) -> Iterator[tuple[Value, Rewrite]]:
    """The guess that code which is handed all of a function's names does not mind one that is a tensor."""
    for frame in subgraph.frames:
        held = ((name, value) for name, value in frame.scope.names.items() if value in after)
        name, value = next(((name, value) for name, value in held if value.kind in HOST), (None, None))
        for node in own_nodes(frame) if value else ():
            match node, frame.module.parents.get(node):
                case ast.Call(ast.Name("locals" | "vars" as reader), []), holder if value:
                    if not isinstance(holder, (ast.Subscript, ast.Compare)):
                        yield value, Rewrite(guess=f"that what reads `{reader}()` takes a tensor as `{name}`")


def is_found_by_name(graph_index: GraphIndex, project: Project, function: Function) -> bool:
    """Whether a string may lead to a function, in a way that the interpreter did not follow."""
    name, home = function.name, function.scope.module
    if function.scope.parent is not None or name in ("call", "lambda") or name.startswith("__"):
        return False
    lookups = [pair for graph in graph_index.graphs for pair in graph.lookups.items()]
    unsure = {node for node, names in lookups if None in names and name not in names}
    followed = {node for node, _ in lookups} - unsure
    ways = _ways_to_method(project, function) if function.cls else _ways_into(project, home, name)
    return any(followed.isdisjoint((node, *module.ancestors(node))) for module, node in ways)


def _may_spell(code: ast.expr, name: str) -> bool:
    """Whether some code may give a string that is, or ends with, a dotted name."""
    if isinstance(code, ast.Constant):
        return isinstance(code.value, str) and code.value.rpartition(".")[2] == name
    parts = (
        code.values
        if isinstance(code, ast.JoinedStr)
        else [code.left, code.right] if isinstance(code, ast.BinOp) else []
    )
    last = parts[-1] if parts else None
    return not isinstance(last, ast.Constant) or name.endswith(str(last.value).rpartition(".")[2])


def _ways_to_method(project: Project, function: Function) -> Iterator[tuple[Module, ast.AST]]:
    assert function.cls is not None
    home = function.scope.module
    users = (home, *filter(None, map(project.module, project.importers(home.path, function.cls.name))))
    for module in users:
        for getter, position in (("getattr", 1), ("methodcaller", 0), ("attrgetter", 0)):
            for call in module.calls(getter):
                is_of_module = (
                    position and module.dotted(call.args[0] if call.args else call) in module.imports.values()
                )
                if not is_of_module and any(
                    _may_spell(code, function.name) for code in call.args[position:][:1]
                ):
                    yield module, call


def _ways_into(project: Project, home: Module, name: str) -> Iterator[tuple[Module, ast.AST]]:
    """The code that gets hold of a module's whole namespace."""
    stem = name_of(home.path)
    for module in (home, *filter(None, map(project.module, project.imports.importers(home.path)))):
        if module is home or any(
            each.endswith((f"{stem}.{name}", f"{stem}.*")) for each in module.imports.values()
        ):
            calls = module.calls("globals", "locals", "eval", "Fire")
            yield from ((module, call) for call in calls if _may_select(module, call, name))
        for node in module.references(stem) if module is not home else ():
            if module.dotted(node).rpartition(".")[2] == stem and _may_select(module, node, name):
                yield module, node
    for loader in ("import_module", "__import__", "locate", "resolve_name"):
        for module in project.modules_mentioning(loader, home.path):
            for call in module.calls(loader):
                if call.args and _may_spell(call.args[0], stem) and _may_select(module, call, name):
                    yield module, call
    for node in home.references("modules"):
        if home.imported(node) == "sys.modules":
            yield home, node


def _may_select(module: Module, namespace: ast.AST, name: str) -> bool:
    """Whether what is done with a module or its namespace may take out a name."""
    match next(module.ancestors(namespace)):
        case ast.Attribute(attr=attribute):
            return attribute in ("__dict__", "get", "items", "values") or (
                attribute == name and isinstance(namespace, ast.Call)
            )
        case ast.Subscript(whole, key) if whole is namespace:
            return _may_spell(key, name)
        case ast.Call(getter, [owner, key, *_]) if (
            owner is namespace and scopes.last_name(getter) == "getattr"
        ):
            return _may_spell(key, name)
    return True


def _unseen(subgraph: Subgraph, module: Module, holder: ast.AST) -> Iterator[FunctionCode]:
    """The outermost functions inside some code that no frame ran."""
    for function in subgraph.index.unseen_functions(module):
        if holder in module.ancestors(function):
            yield function


def _needs_old_type(module: Module, code: ast.Name | ast.Attribute) -> bool:
    parent = module.parents[code]
    compared = isinstance(parent, ast.Compare) and not isinstance(module.parents[parent], ast.Attribute)
    harmless = compared or getattr(parent, "attr", "") in ("shape", "ndim")
    return isinstance(code.ctx, ast.Load) and not harmless and not isinstance(parent, ast.FormattedValue)


def _read(module: Module, code: ast.Name | ast.Attribute, value: Value) -> Iterator[tuple[Module, Change]]:
    parent = module.parents[code]
    if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store) and parent.value is code:
        raise NoRepair(
            f"line {code.lineno} changes its result in place, which a tensor does not allow", value
        )
    if _needs_old_type(module, code):
        # Either form also takes what the name held before, even None.
        template = "np.asarray({it}).item()" if value.kind is Kind.NUMBER else "np.asarray({it})[()]"
        yield module, Wrap(
            code, "np.asarray({it})" if value.rank and isinstance(parent, ast.Attribute) else template
        )
