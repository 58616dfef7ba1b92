"""Reading a team's own table, and saying clearly what is wrong with an entry."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from tapefix import limits
from tapefix.findings import TapefixError
from tapefix.mapping.definitions import shipped_helpers
from tapefix.mapping.entry import PATTERNS, Entry, words
from tapefix.mapping.forms import Form, Hole
from tapefix.mapping.names import respell
from tapefix.mapping.operands import Effect
from tapefix.mapping.tablefile import TableFile
from tapefix.mapping.tags import DECLARED

FORMAT = 1
TAGS = [tag.value for tag in DECLARED]

_TEXT, _NAMES, _EXPRESSION = (str,), (str, list), (str, int, type(None))
_FIELDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("like", "signature", "library", "advice", "effect", "op", "takes", "mirrors"), _TEXT),
    "guard": _TEXT,
    **dict.fromkeys(("singular", "poles"), (dict, str)),
    **dict.fromkeys(("aliases", "also", "tags", "labels", "ignores", "exports", "hides"), _NAMES),
    **dict.fromkeys(("forms", "examples"), _NAMES),
    **dict.fromkeys(("kind", "rank", "dtype", "length"), _EXPRESSION),
    **dict.fromkeys(("host", "complex", "scalars", "promotes"), (bool,)),
    **dict.fromkeys(("effects", "domain"), (dict,)),
    "returns": (list,),
}
_SPOKEN = {str: "text", list: "a list", dict: "a mapping", bool: "true or false", int: "a number"}
_RESULT = ("kind", "rank", "dtype", "length")
_NAME = re.compile(r"\w+(\.\w+)*\.(\w+|\*)|_\w+")


class _Loader(yaml.SafeLoader):
    """PyYAML would let the second of two equal keys silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_table(path: Path) -> TableFile:
    """The table in a file, with the shape of each entry checked. Raises TapefixError."""
    document = _document(path)
    if not isinstance(document, dict):
        raise TapefixError(f"{path}: a mapping file holds `format: {FORMAT}` and then one entry a function")
    version = document.pop("format", None)
    if version is None:
        raise TapefixError(f"{path}: the line `format: {FORMAT}` is missing")
    if version != FORMAT or isinstance(version, bool):
        raise TapefixError(f"{path}: it has `format: {version!r}`, and this tapefix reads format {FORMAT}")
    for key, fields in document.items():
        try:
            _check_shape(key, fields)
        except ValueError as error:
            raise _fault(path, key, error) from None
    return TableFile.parsed(path, {respell(key): fields for key, fields in document.items()})


def _document(path: Path) -> object:
    try:
        if path.stat().st_size > limits.MAPPING_BYTES:
            raise TapefixError(f"{path}: a mapping file may hold at most {limits.MAPPING_BYTES:,} bytes")
        return yaml.load(path.read_text(encoding="utf-8-sig"), Loader=_Loader)
    except OSError as error:
        raise TapefixError(f"{path}: the mapping file cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TapefixError(f"{path}: the mapping file is not UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise TapefixError(f"{path}{line}: the mapping file is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise TapefixError(f"{path}: the mapping file is not valid YAML") from None


def _fault(path: Path, key: object, error: Exception) -> TapefixError:
    return TapefixError(" ".join(f"{path}: in `{key}`, {error}".split()))


def _check_known(what: str, given: Iterable[object], allowed: Iterable[str]) -> None:
    allowed = list(allowed)
    for name in given:
        if name not in allowed:
            nearest = difflib.get_close_matches(str(name), allowed, n=1)
            hint = f"did you mean `{nearest[0]}`?" if nearest else f"choose from {', '.join(allowed)}"
            raise ValueError(f"`{name}` is not {what}; {hint}")


def _check_shape(key: object, fields: object) -> None:
    if not isinstance(key, str) or not _NAME.fullmatch(key):
        raise ValueError("the name must be dotted, as in `package.function` or `package.*`")
    if not isinstance(fields, dict):
        raise ValueError("the entry must be a mapping of fields such as `signature` and `forms`")
    _check_known("a field", fields, _FIELDS)
    for field, value in fields.items():
        if not isinstance(value, _FIELDS[field]):
            kinds = " or ".join(_SPOKEN[kind] for kind in _FIELDS[field] if kind in _SPOKEN)
            raise ValueError(f"`{field}` must be {kinds}; put quotes around text that starts with `{{`")
        listed = value if isinstance(value, list) and field not in ("forms", "returns") else []
        if not all(isinstance(each, str) and each for each in listed):
            raise ValueError(f"every item of `{field}` must be text")
    _check_known("a tag", words(fields.get("tags")), TAGS)
    _check_known("a choice for `takes`", [fields.get("takes", "floats")], ("floats", "numbers", "anything"))
    if fields.get("mirrors", "numpy") != "numpy" or ("mirrors" in fields and key.startswith("numpy.")):
        raise ValueError("`mirrors` can only name `numpy`, from another package")
    if not all(isinstance(effect, str) for effect in fields.get("effects", {}).values()):
        raise ValueError("every value in `effects` must be text")
    _check_points("singular", fields.get("singular", "none"))
    _check_points("poles", fields.get("poles", "none"))
    for bounds in fields.get("domain", {}).values():
        if not isinstance(bounds, list) or [type(each) in (int, float) for each in bounds] != [True, True]:
            raise ValueError("every value in `domain` must be two numbers, as in `[0, .inf]`")
    _check_known("a helper", words(fields.get("guard")), shipped_helpers())
    for item in fields.get("returns", ()):
        if not isinstance(item, dict) or not all(isinstance(each, _EXPRESSION) for each in item.values()):
            raise ValueError("every item of `returns` must be a mapping with `kind`, `rank` or `dtype`")
        _check_known("a field of `returns`", item, _RESULT)
    for form in fields["forms"] if isinstance(fields.get("forms"), list) else ():
        _check_form_shape(form)


def _check_points(field: str, declared: object) -> None:
    if not isinstance(declared, dict):
        _check_known(f"a choice for `{field}`, which maps parameters to points", [declared], ["none"])
        return
    for points in declared.values():
        listed = points if isinstance(points, list) else [points]
        named = [each for each in listed if not isinstance(each, (int, float))]
        _check_known("a number or a pattern", named, PATTERNS)


def _check_form_shape(form: object) -> None:
    if isinstance(form, str):
        return
    fields = form.items() if isinstance(form, dict) and "to" in form else [("to", None)]
    if not isinstance(form, dict) or not all(
        isinstance(v, bool if k == "complex" else str) for k, v in fields
    ):
        raise ValueError(
            "a form is text, or text under `to` and `when`; put quotes around text that starts with `{`"
        )
    _check_known("a field of a form", form, ("when", "to", "dtype", "assumes", "guess", "complex"))


def check_entries(file: TableFile, lookup: Callable[[str], Entry | None], shipped: bool = False) -> None:
    """Compile every part of every entry in a file. Raises TapefixError for the first that is wrong.

    In a `shipped` table, each form that carries a gradient must have its singular points declared.
    """
    for key in sorted(set(file.keys.values())):
        try:
            entry = lookup(key)
            if entry is not None and not key.startswith("_"):
                _check_entry(entry)
                restores = entry.forms and entry.fields.get("effect") not in ("flat", "shape")
                if shipped and restores and "singular" not in entry.fields:
                    raise ValueError(
                        "`singular` is missing; write `singular: none` if there is no such point"
                    )
        except ValueError as error:
            raise _fault(file.path, key, error) from None


def _check_entry(entry: Entry) -> None:
    fields: Mapping[str, Any] = entry.fields
    parameters = sorted(entry.signature.parameters)
    named = [*fields.get("effects", ()), *words(fields.get("labels")), *words(fields.get("ignores"))]
    _check_known("a parameter", [*named, *entry.singular, *entry.poles, *entry.domain], parameters)
    effects = [fields.get("effect", "cut"), *fields.get("effects", {}).values()]
    _check_known("an effect", [each for each in effects if " if " not in each], (e.value for e in Effect))
    for parameter in (*parameters, ""):
        entry.effect_rule(parameter)
    for spec in (fields, *fields.get("returns", ())):
        for key in _RESULT:
            if spec.get(key) is not None:
                entry.expression(spec[key])
    for form in entry.forms:
        _check_template(form)


def _check_template(form: Form) -> None:
    """A form is one expression, and uses no name that the user's file may lack."""
    code = "".join(
        piece if isinstance(piece, str) else f"{piece.keyword}tf" if isinstance(piece, Hole) else "tf"
        for piece in form.pieces
    )
    try:
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"the form `{form.text}` is not a Python expression") from None
    if set(code) & set("{}#\n"):
        raise ValueError(f"the form `{form.text}` has a comment, a line break or a brace that is no hole")
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    allowed = {"tf", "np", "len", "list", "tuple", "float", *shipped_helpers(), *bound}
    for node in nodes:
        if isinstance(node, ast.Name) and node.id not in allowed:
            raise ValueError(
                f"the form `{form.text}` uses `{node.id}`, which is not `tf`, `np`, a helper or a hole"
            )
