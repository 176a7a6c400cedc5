"""How a flag is declared, and those that several commands take."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from hmlc_cli.errors import UsageError


def option(default: Any, help: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    """The default of a parameter that is a flag; `...` if it must be given. `more` goes to typer.

    The flag has the parameter's name, less any trailing underscore. The metavar says if it names a file:
    see `checks.py`.
    """
    return typer.Option(default, *names, help=help, metavar=metavar, **more)


def argument(default: Any, help: str, metavar: str) -> Any:
    return typer.Argument(default, help=help, metavar=metavar, show_default=False)


Input = Annotated[
    str, typer.Argument(metavar="INPUT", help="A data file; - or nothing reads stdin.", show_default=False)
]
Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is stdout.")]
DataOutput = Annotated[
    str, typer.Option("--output", "-o", metavar="DATA", help="The file to write; - is stdout.")
]
ModelOutput = Annotated[
    str, typer.Option("--output", "-o", metavar="MODEL", help="The file to write; - is stdout.")
]
HierarchyOption = Annotated[
    str | None,
    typer.Option(
        "--hierarchy",
        metavar="H",
        help="Attach a hierarchy: a shipped name, YAML, JSON, a parent/child table or OBO.",
    ),
]
Rename = Annotated[
    list[str] | None,
    typer.Option("--rename", metavar="OLD=NEW", help="Respell a class to match --hierarchy. Repeatable."),
]
Refit = Annotated[bool, typer.Option("--refit", help="Fit the validation rows as well as the training rows.")]
ImageRoot = Annotated[
    str | None, typer.Option("--image-root", metavar="DIR", help="Where the images are, if they have moved.")
]
ShardOption = Annotated[
    str | None,
    typer.Option(
        "--shard", metavar="I/N", help="Do part I of N (from 0) and write a shard for `hmlc merge`."
    ),
]
Seed = Annotated[int, typer.Option("--seed", min=0, metavar="N", help="Fixes every random choice.")]


def parse_pairs(items: Sequence[str] | None, flag: str) -> dict[str, str]:
    """The values of a repeatable KEY=VALUE option."""
    pairs: dict[str, str] = {}
    for item in items or ():
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise UsageError(f"{flag} {item!r} needs a name, = and a value")
        if pairs.setdefault(key, value) != value:
            raise UsageError(f"{flag} {key} is given twice; give it once")
    return pairs


def parse_renames(rename: Sequence[str] | None, hierarchy: str | None) -> dict[str, str]:
    """The values of --rename, where it serves only --hierarchy."""
    if rename and hierarchy is None:
        raise UsageError("--rename matches classes to --hierarchy, which was not given")
    return parse_pairs(rename, "--rename")
