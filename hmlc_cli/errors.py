"""The error that the library raises for bad input, and help with wording it."""

import difflib
from collections.abc import Collection, Iterable
from typing import SupportsInt, get_args


class HmlcError(ValueError):
    """Bad input or a failure that the user can act on.

    The message is one or two lines that name the file, the place, the cause and the remedy.
    """


class UsageError(HmlcError):
    """The command line, not the data, is at fault: exit status 2."""


def check_choice(name: str, value: object, choices: object) -> None:
    """Refuse a value that is not one of those of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise HmlcError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def unknown(noun: str, word: str, known: Collection[str]) -> str:
    """The message for a word that is none of the `known`."""
    close = difflib.get_close_matches(word, known, n=1)
    remedy = f"did you mean {close[0]!r}?" if close else f"the {noun}s are {', '.join(known)}"
    return f"unknown {noun} {word!r}; {remedy}"


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message: ``'a', 'b' and 3 more``."""
    items = list(names)
    shown = ", ".join(repr(str(name)) for name in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(number: SupportsInt, noun: str, plural: str | None = None) -> str:
    """A number with its noun: ``1 row``, ``1,200 rows``, ``2 classes``."""
    if int(number) == 1:
        return f"1 {noun}"
    return f"{int(number):,} {plural or noun + ('es' if noun.endswith('s') else 's')}"
