"""What a parsed value gives for one row: the names of classes, or classes with their values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hmlc_cli.formats.cells import choices, is_choices
from hmlc_cli.formats.headings import CLASS_WORD, DECISION_WORD, VALUE_WORD, unfitness, words
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.reading.options import Role

_MOST_PAIR_KEYS = 5  # in a larger object, "label" and "score" are more likely two of many classes


class Pairs(NamedTuple):
    """Classes and their values. `titles` are the classes' names, if `names` are identifiers."""

    names: Sequence[str]
    numbers: Sequence[Any]
    titles: Sequence[str] = ()


def as_content(value: Any, role: Role) -> Any:
    """A parsed value, with a mapping or a list of pairs or objects made into `Pairs` or a list of names."""
    if is_choices(value):
        return choices(value, "")
    if isinstance(value, dict):
        return Pairs(list(value), list(value.values()))
    if (
        not isinstance(value, list | tuple)
        or not value
        or not isinstance(first := value[0], dict | list | tuple)
    ):
        return value
    name, number = pair_keys(first, role) or (None, None)
    if isinstance(first, dict) and (
        "uri" in first or (name is None and "label" in first)
    ):  # Annif's subjects
        numbers = [item[number] for item in value] if number else [1] * len(value)
        uris = [item.get("uri") or item["label"] for item in value]
        return Pairs(uris, numbers, [item.get("label") or "" for item in value])
    if name is None:  # the classes and then their scores, as fastText's predict returns them
        is_parallel = len(value) == 2 and len(first) == len(value[1]) and all(map(_is_name, first))
        return Pairs(*value) if is_parallel else value
    titles = [str(item[twin]) for item in value] if (twin := twin_key(first, name, number)) else []
    return Pairs([str(item[name]) for item in value], [item[number] for item in value], titles)


def twin_key(record: Any, *taken: str | None) -> str | None:
    """The key that gives a pair's class a second time: its name beside its identifier, or the reverse."""
    keys = [key for key in record if key not in taken] if isinstance(record, dict) else []
    return next((k for k in keys if k in ("id", "code", "name") or CLASS_WORD.fullmatch(words(k))), None)


def pair_keys(record: Any, role: Role, id_key: str | None = None) -> tuple[Any, Any] | None:
    """Where the class and the value are in ``{"class": "cat", "score": 0.9}`` or ``["cat", 0.9]``."""
    if isinstance(record, list | tuple):
        if len(record) == 2 and isinstance(record[0], float) and isinstance(record[1], str):
            return 1, 0
        is_pair = len(record) == 2 and isinstance(record[0], str | int) and not _is_name(record[1])
        return (0, 1) if is_pair else None
    if not isinstance(record, dict) or len(record) > _MOST_PAIR_KEYS:
        return None
    keys = [key for key, value in record.items() if key != id_key and not isinstance(value, list | dict)]
    names = [key for key in keys if key in ("feature", "name") or CLASS_WORD.fullmatch(words(key))]
    guesses = [key for key in keys if DECISION_WORD.fullmatch(words(key)) and _is_name(record[key])]
    if guesses and role == "labels":  # the numbers then describe the predicted class
        return None
    name = next((key for key in guesses + names if isinstance(record[key], str) or key == "class"), None)
    values = [
        key for key in keys if key != name and VALUE_WORD.fullmatch(words(key)) and not _is_name(record[key])
    ]
    value = min(values, key=lambda key: unfitness(key, role), default=None)
    return None if name is None or value is None else (name, value)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and not Numbers().holds(value)
