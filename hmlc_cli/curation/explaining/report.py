"""What an explanation is made of, and how it is shown: as JSON, or from that as a table for people."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.columns import aligned
from hmlc_cli.errors import counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import ScoreMatrix

Entry = dict[str, Any]

HEADINGS = {  # of the kinds of evidence
    "neighbor": "The nearest training rows, by their share of the votes for or against",
    "class": "Classes that go with it, by what their votes add",
    "word": "Words, by how far the score falls without them",
    "feature": "Features, by how far the score falls when they are made usual",
    "region": "How far the score falls when each region of the image is covered",
}
MEANINGS = {  # of some kinds of part
    "model": "the model's own score",
    "calibration": "the rescaling of the row",
    "remainder": "what the solver's tolerance leaves",
}
PHRASES = {  # for some facts
    "relation child": "a child, which it may not fall below",
    "relation parent": "a parent, which it may not pass",
    "relation descendant": "lies under it",
    "has_class True": "has it",
    "has_class False": "lacks it",
    "at 0": "no score passes 0",
    "at 1": "no score passes 1",
    "candidate False": "it is not among the row's candidates",
}


@dataclass(frozen=True)
class Reason:
    """A *part* of a score, or *evidence*: what the model read, where that does not simply add up."""

    kind: str
    name: str  # of the row, class, word, feature or region; empty for the other kinds
    amount: float
    facts: dict[str, Any] = field(default_factory=dict)


def line_of(scores: ScoreMatrix, row: int) -> NDArray[np.float64]:
    """One row as an array, in which a cell with no score is 0."""
    return np.fmax(ScoreMatrix.of(scores)[row : row + 1].dense()[0], 0, dtype=np.float64)


def as_entries(reasons: list[Reason], hierarchy: Hierarchy) -> Iterator[Entry]:
    """For JSON: by kind, each with its largest amounts first."""
    kinds = list(dict.fromkeys(reason.kind for reason in reasons))
    for reason in sorted(reasons, key=lambda reason: (kinds.index(reason.kind), -abs(reason.amount))):
        entry = {"kind": reason.kind, "name": reason.name or None, "amount": reason.amount} | reason.facts
        if reason.kind in ("class", "hierarchy") and (title := hierarchy.about(reason.name).title):
            entry["class_name"] = title
        yield {key: value.item() if isinstance(value, np.generic) else value for key, value in entry.items()}


def as_table(explanation: Entry, top: int) -> Iterator[str]:
    """The `top` largest of each kind. A line for the other parts keeps the sum."""
    cell = f"Row {explanation['id']}, class {_called(explanation['class'], explanation['class_name'])}"
    yield f"{cell}: {explanation['method']} gives {explanation['score']:.3f}, the sum of these parts."
    lines = []
    for kind, group in _by_kind(explanation["parts"]):
        shown = [part for part in group[:top] if len(group) == 1 or abs(part["amount"]) >= 0.0005]
        lines += [_cells(**part) for part in shown]
        if rest := group[len(shown) :]:
            others = counted(len(rest), "other") if shown else f"all {len(rest):,}"
            lines.append([_signed(sum(part["amount"] for part in rest)), kind, others, ""])
    yield from ("", *aligned(lines, left=4).split("\n"))
    for kind, group in _by_kind(explanation["evidence"]):
        if kind == "region":
            group.sort(key=lambda region: (region["row"], region["column"]))
            lines = np.reshape([_signed(each["amount"]) for each in group], (group[-1]["row"], -1)).tolist()
        else:
            lines = [[amount, *rest] for amount, _, *rest in (_cells(**each) for each in group[:top])]
        yield from ("", f"{HEADINGS[kind]}:", *aligned(lines, left=4).split("\n"))


def _by_kind(entries: list[Entry]) -> list[tuple[str, list[Entry]]]:
    return [(kind, list(group)) for kind, group in groupby(entries, lambda entry: entry["kind"])]


def _cells(kind: str, name: str | None, amount: float, class_name: str = "", **facts: Any) -> list[str]:
    told = [f"{key} {f'{value:.3g}' if isinstance(value, float) else value}" for key, value in facts.items()]
    details = MEANINGS.get(kind) or ", ".join(PHRASES.get(fact, fact) for fact in told)
    return [_signed(amount), kind, _called(name or "", class_name), details]


def _called(name: str, title: str) -> str:
    return name if title in (name, "") else f"{name} ({title})"


def _signed(amount: float) -> str:
    return f"{amount:+z8.3f}"
