"""The ways in which one cell holds several things: a printed list, a vector, or class:score pairs."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from hmlc_cli.reading.words import JOINT

_BRACKETED = re.compile(
    r"(?:(?:tensor|frozenset)\(|(?:c|list|set)(?=\())?(\(.*\)|[\[({].*[\]}])(?:(?<=[\]}]).*\))?", re.S
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_URI = re.compile(r"<\w+:[^\s<>]+>|https?://[^\s;|,]+")
_GAP = rf"[\s,;|{JOINT}]"
_LIST_START = re.compile(r"""[\[{]|(c|list|set|frozenset|tensor|character)\(|\((['")]|.*,)""")
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?)"
_FRACTION = r"([-+]?\d*\.\d+(?:[eE][-+]?\d+)?%?)"  # so that "type 2 0.9" has a class "type 2"
_PAIRS = [
    re.compile(rf"{_GAP}*+(?![-+]?\d*\.\d+\s+[^\d\s(:=.-])([^{JOINT}]+?){value}(?:{_GAP}+|$)")
    for value in (rf"\s*[:=]\s*{_NUMBER}", rf"\s*\({_NUMBER}\)", f"{_GAP}+{_NUMBER}", f"{_GAP}+{_FRACTION}")
]
_NUMPY = re.compile(r"np\.\w+\(([^()]*)\)|np\.(True|False)_|array\((\[[^()]*\])[^()\[\]]*\)")
_DECIMAL_COMMA = re.compile(r"(?<=[:=]0),(?=\d+(?:[\s;]|$))")
_AROUND_A_NAME = f" \t,;|:=()[]{{}}'\"{JOINT}"


def literal(cell: str) -> Any:
    """A list or mapping as JSON, Python, NumPy or R prints it, or None. Bare items, as 01.10, stay text."""
    cell = (
        _NUMPY.sub(lambda number: "".join(number.groups("")), cell) if "(" in cell or "np." in cell else cell
    )
    if not (found := _BRACKETED.fullmatch(cell)):
        return [] if cell == "character(0)" else None
    bare = _QUOTED.sub("", inner := found[1][1:-1])
    if re.search(r"[\[({:]", bare):
        for parse in (json.loads, ast.literal_eval):
            with suppress(SyntaxError, ValueError, TypeError, RecursionError):
                return parse(found[1])
        if re.fullmatch(r"\[[^\[\]]*\]", inner):  # a batch of one
            return literal(inner)
        if re.match(r"[^\[({]*[\]})]", bare) or bare != inner:  # several lists, or a broken one
            return None
    marks = next((mark for mark in ",;|" if mark in bare), r"\s")
    items = re.findall(rf"\s*({_QUOTED.pattern}|[^{marks}]+)", inner)
    return [_unquoted(item.strip()) for item in items if item.strip()]


def _unquoted(item: str) -> str:
    if not _QUOTED.fullmatch(item):
        return item
    with suppress(SyntaxError, ValueError):
        if "\\" in item:
            return (json.loads if item[0] == '"' else ast.literal_eval)(item).strip()
    return item[1:-1].strip()


def vector(cell: str) -> list[str]:
    """The items of ``[1, 0, 0]``, ``1 0 0`` or ``100``."""
    items = literal(cell)
    items = list(map(str, items)) if isinstance(items, list) else re.split(f"{_GAP}+", cell)
    return list(cell) if re.fullmatch("[01]{3,}", cell) else list(filter(None, items))


def scored(cell: str) -> list[tuple[str, str]] | None:
    """The pairs of ``cat:0.9 dog:0.2``, ``cat (0.9), dog (0.2)`` or ``cat 0.9 dog 0.2``, or None."""
    cell = _DECIMAL_COMMA.sub(".", cell)
    for pattern in _PAIRS:
        pairs, end = [], 0
        while found := pattern.match(cell, end):
            pairs.append((found[1], found[2]))
            end = found.end()
        if end == len(cell):
            return pairs
    parts = re.split(rf"(?<![\w.-]){_FRACTION}(?![\w.])", cell)  # in brackets or quotes, or the score first
    names = [part.strip(_AROUND_A_NAME) for part in parts[::2]]
    names = names[1:] if not names[0] else names[:-1] if not names[-1] else []
    are_plain = all(re.fullmatch(rf'[^"\[\](){{}}{JOINT}]+', name) for name in names)
    are_plain &= any(map(str.isalpha, "".join(names))) or ":" in cell  # unlike [0, 0.9]
    return list(zip(names, parts[1::2], strict=True)) if names and are_plain else None


def printed_names(cell: str) -> list[str] | None:
    """The names in a cell that marks them off itself: in brackets, in quotes, or as URIs."""
    if cell.startswith("'") and not re.sub(_GAP, "", _QUOTED.sub("", cell)):
        return literal(f"[{cell}]")
    if "://" in cell and not re.sub(_GAP, "", _URI.sub("", cell)):
        return _URI.findall(cell)
    items = literal(cell) if _LIST_START.match(cell) else None
    return None if items is None or is_nested(items) else [str(item) for item in items if item != ""]


def is_nested(items: Any) -> bool:
    """Whether a `literal` holds more than names: values by class, or a list of pairs."""
    return isinstance(items, dict) or any(isinstance(item, dict | list | tuple) for item in items or ())


def names_for(cell: str, count: int) -> list[str] | None:
    """So many names from a cell, if it divides into that many."""
    marks = JOINT if JOINT in cell else (";", "|", ",", None, JOINT)
    ways = (printed_names(cell), *(cell.split(mark) for mark in marks))
    return next(([*map(str.strip, names)] for names in ways if names and len(names) == count), None)
