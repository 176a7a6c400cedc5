"""What an explanation is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import match

PartKind = Literal[
    "label", "neighbor", "class", "prior", "model", "hierarchy", "limit", "calibration", "remainder"
]
EvidenceKind = Literal["neighbor", "class", "word", "feature", "region"]


@dataclass(frozen=True)
class Reason:
    kind: PartKind | EvidenceKind
    name: str  # of the row, class, word, feature or region; empty for the other kinds
    amount: float
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Explanation:
    id: str
    class_: str
    method: str
    score: float
    parts: list[Reason]  # their amounts add up to the score
    evidence: list[Reason]  # what the model read, where it does not simply add up
    class_names: dict[str, str]


def place_of(name: str, names: list[str], titles: list[str], lacks: str) -> int:
    """Where a row or class is: by its name, by a title that only it has, or as other readers match names."""
    if name in names:
        return names.index(name)
    if len(titled := [at for at, title in enumerate(titles) if title == name]) > 1:
        raise HmlcError(f"{name!r} is the name of {listing(names[at] for at in titled)}; give one of those")
    place = titled[0] if titled else int(match([name], names)[0])
    if place < 0:
        import difflib

        close = difflib.get_close_matches(name, dict.fromkeys(names + titles), n=3)
        hint = f"did you mean {listing(close)}?" if close else f"it has {listing(names, 3)}"
        raise HmlcError(f"{lacks} {name!r}; {hint}")
    return place
