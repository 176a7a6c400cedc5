"""Typed settings, declared once: a dataclass's fields are its `--set` keys, its YAML keys and its flags.

A field that is itself a dataclass adds its own keys. Where several parts share a key, it sets them all.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from hmlc_cli.errors import HmlcError, UsageError, unknown

T = TypeVar("T")

UNSET = ("none", "null", "all", "auto")
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Setting:
    help: str = ""
    least: float = 0
    positive: bool = False  # a number that may not be 0
    most: float = math.inf
    grid: Sequence[Any] = ()  # values to choose among on held-out labels, unless the user gives one
    key: str = ""  # if not the field's name
    flags: Sequence[str] = ()  # if not --key
    metavar: str = ""  # the items of a list are split at commas if this has one
    parser: Callable[[str], Any] | None = None  # in place of that of its kind
    # These follow from the field.
    default: Any = None
    kind: Any = str
    optional: bool = False
    is_list: bool = False

    def parse(self, value: Any) -> Any:
        """A value, or its text, in this setting's type. Raises ValueError with what is allowed."""
        if not self.is_list:
            return self._item(value)
        items: Any = [value] if isinstance(value, str | float) else value or ()
        return [self._item(item) for item in (split_commas(items) if "," in self.metavar else items)]

    def _item(self, value: object) -> Any:
        if self.parser and value is not None:
            return self.parser(as_text(value))
        text = as_text(value).strip()
        if self.optional and text.lower() in UNSET and text.lower() not in get_args(self.kind):
            return None
        if get_origin(self.kind) is Literal:
            if text.lower() not in get_args(self.kind):
                raise ValueError(f"it must be one of {', '.join(get_args(self.kind))}")
            return text.lower()
        if self.kind is bool:
            if text.lower() not in TRUTH:
                raise ValueError("it must be true or false")
            return TRUTH[text.lower()]
        if self.kind is not str:
            return self._number(text)
        if text in ("", "null"):
            raise ValueError("it needs a name or a path")
        return text

    def _number(self, text: str) -> float:
        try:
            number = int(text) if text.isdecimal() else float(text)
        except ValueError:
            number = math.nan
        whole, allowed = self.kind is int, self.least <= number <= self.most and math.isfinite(number)
        if not allowed or (self.positive and not number) or (whole and number % 1):
            bounds = "above 0" if self.positive else f"from {self.least:g}"
            bounds += f" up to {self.most:g}" if self.most < math.inf else ""
            raise ValueError(f"it must be a {'whole ' if whole else ''}number {bounds}")
        return int(number) if whole else float(number)


def setting(default: T, help: str, **about: Any) -> T:
    """A field with the other parts of its `Setting`."""
    return dataclasses.field(default=default, metadata={"setting": Setting(help, **about)})


def internal(default: T) -> T:
    """A field that is no setting."""
    return dataclasses.field(default=default, compare=False, repr=False, metadata={"setting": None})


@functools.cache
def _fields(kind: Any) -> dict[str, Any]:
    """Each field's `Setting`, or its type if it is a group of them."""
    found, hints = {}, get_type_hints(kind)
    for field in dataclasses.fields(kind):
        about, hint = field.metadata.get("setting", Setting()), hints[field.name]
        if about is not None and dataclasses.is_dataclass(hint):
            found[field.name] = hint
        elif about is not None:
            optional, is_list = type(None) in get_args(hint), get_origin(hint) is Sequence
            about = dataclasses.replace(about, key=about.key or field.name, default=field.default)
            inner = get_args(hint)[0] if optional or is_list else hint
            found[field.name] = dataclasses.replace(about, kind=inner, optional=optional, is_list=is_list)
    return found


def declared(kind: type) -> dict[str, Setting]:
    """A dataclass's settings by key."""
    found: dict[str, Setting] = {}
    for part in _fields(kind).values():
        inner = {part.key: part} if isinstance(part, Setting) else declared(part)
        found |= {key: about for key, about in inner.items() if key not in found}
    return found


def values(settings: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, part in _fields(settings.__class__).items():
        value = getattr(settings, name)
        inner = {part.key: value} if isinstance(part, Setting) else values(value)
        found |= {key: value for key, value in inner.items() if key not in found}
    return found


def changed(settings: T, new: Mapping[str, Any]) -> T:
    """A copy with those of the new values that it has keys for."""
    changes, kind = {}, cast(type, type(settings))
    for name, part in _fields(kind).items():
        if not isinstance(part, Setting):
            changes[name] = changed(getattr(settings, name), new)
        elif part.key in new:
            changes[name] = new[part.key]
    return dataclasses.replace(settings, **changes)  # type: ignore[type-var]


def as_text(value: object) -> str:
    """As `--set` takes it, with no digit lost."""
    if value is None or isinstance(value, bool):
        return "auto" if value is None else str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def as_key(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


def split_commas(values: Iterable[str] | None) -> list[str]:
    """The items of a repeatable A,B option."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def parse(
    kind: type, given: Mapping[str, Any], place: str = "{key}={value}", lines: Mapping[str, int] = {}
) -> dict[str, Any]:
    """Checked values for some keys. `place` says how one was written, perhaps with its {flag} or {line}."""
    found, known = {}, declared(kind)
    for key, value in given.items():
        name = as_key(key)
        try:
            if name not in known:
                raise ValueError(unknown("setting", key, known))
            if name in found:
                raise ValueError(f"{name} is set twice; keep one")
            if isinstance(value, list | dict) and not known[name].is_list:
                raise ValueError("it takes one value")
            found[name] = known[name].parse(value)
        except ValueError as error:
            shown = ",".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
            where = place.format(key=key, value=shown, line=lines.get(key), flag=f"--{key.replace('_', '-')}")
            raise UsageError(f"{where}: {error}") from None
    return found


def read_config(kind: type, path: str | None) -> dict[str, Any]:
    """Checked values from a YAML mapping."""
    from hmlc_cli.hierarchy.yaml_tree import Block, read_tree
    from hmlc_cli.reading.opening import read_text

    tree = read_tree(read_text(path), path) if path else None
    if tree is None:
        return {}
    if not isinstance(tree, Block):
        raise HmlcError(f"{path}: a config is a YAML mapping of settings, such as 'seed: 1'")
    given = {key: "null" if value is None else value for key, value in tree.items()}
    try:
        return parse(kind, given, "line {line}: {key}: {value}", tree.lines)
    except UsageError as error:
        raise HmlcError(f"{path}, {error}") from None
