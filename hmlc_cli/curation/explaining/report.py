"""An explanation as JSON, or as a table for people."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hmlc_cli.curation.explaining.reasons import Explanation, Reason
from hmlc_cli.errors import counted

HEADINGS = {
    "neighbor": "The nearest training rows, by their share of the votes for or against",
    "class": "Classes that go with it, by what their votes add",
    "word": "Words, by how far the score falls without them",
    "feature": "Features, by how far the score falls when they are made usual",
    "region": "How far the score falls when each region of the image is covered",
}
PLURALS = {"class": "classes", "hierarchy": "classes"}
MEANINGS = {
    "model": "the model's own score",
    "calibration": "the rescaling of the row",
    "remainder": "what the solver's tolerance leaves",
}
RELATIONS = {
    "child": "a child, which it may not fall below",
    "parent": "a parent, which it may not pass",
    "descendant": "lies under it",
}


def as_json(explanation: Explanation) -> dict[str, Any]:
    title_of = explanation.title_of

    def entry(reason: Reason) -> dict[str, Any]:
        fields = {"kind": reason.kind, "name": reason.name or None, "amount": reason.amount} | reason.facts
        if reason.kind in PLURALS and title_of(reason.name) != reason.name:
            fields["class_name"] = title_of(reason.name)
        return {
            key: value.item() if isinstance(value, np.generic) else value for key, value in fields.items()
        }

    return {
        "id": explanation.id,
        "class": explanation.class_,
        "class_name": title_of(explanation.class_),
        "method": explanation.method,
        "score": explanation.score,
        "parts": [entry(reason) for group in _groups(explanation.parts) for reason in group],
        "evidence": [entry(reason) for group in _groups(explanation.evidence) for reason in group],
    }


def as_table(explanation: Explanation, top: int) -> Iterator[str]:
    """The `top` largest of each kind. A line for the other parts keeps the sum."""

    def called(name: str) -> str:
        title = explanation.title_of(name)
        return name if title == name else f"{name} ({title})"

    def cells(reason: Reason) -> tuple[str, ...]:
        name = called(reason.name) if reason.kind in PLURALS else reason.name
        return _signed(reason.amount), reason.kind, name, _details(reason)

    cell = f"Row {explanation.id}, class {called(explanation.class_)}"
    yield f"{cell}: {explanation.method} gives {explanation.score:.3f}, the sum of these parts."
    yield ""
    lines = []
    for group in _groups(explanation.parts):
        shown = [reason for reason in group[:top] if len(group) == 1 or abs(reason.amount) >= 0.0005]
        lines += [cells(reason) for reason in shown]
        if rest := group[len(shown) :]:
            others = counted(len(rest), "other") if shown else f"all {len(rest):,}"
            lines.append((_signed(sum(reason.amount for reason in rest)), rest[0].kind, others, ""))
    yield from _aligned(lines)
    for group in _groups(explanation.evidence):
        yield from ("", f"{HEADINGS[group[0].kind]}:")
        if group[0].kind == "region":
            group = sorted(group, key=lambda reason: (reason.facts["row"], reason.facts["column"]))
            falls = np.reshape([_signed(reason.amount) for reason in group], (-1, group[-1].facts["column"]))
            yield from _aligned(list(map(tuple, falls)))
        else:
            yield from _aligned([(amount, *rest) for amount, _, *rest in map(cells, group[:top])])


def _groups(reasons: list[Reason]) -> list[list[Reason]]:
    """By kind, each with its largest amounts first."""
    kinds = dict.fromkeys(reason.kind for reason in reasons)
    ordered = sorted(reasons, key=lambda reason: -abs(reason.amount))
    return [[reason for reason in ordered if reason.kind == kind] for kind in kinds]


def _details(reason: Reason) -> str:
    facts = dict(reason.facts)
    if reason.kind == "limit":
        return (
            "it is not among the row's candidates"
            if "candidate" in facts
            else f"no score passes {facts['at']}"
        )
    words = [RELATIONS[facts.pop("relation")]] if "relation" in facts else []
    if "has_class" in facts:
        words.append("has it" if facts.pop("has_class") else "lacks it")
    words += [f"{key} {value if isinstance(value, str) else f'{value:.3g}'}" for key, value in facts.items()]
    return MEANINGS.get(reason.kind, ", ".join(words))


def _signed(amount: float) -> str:
    return f"{amount:+z.3f}"


def _aligned(lines: list[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = [cell.ljust(width) for cell, width in zip(rest, widths[1:], strict=True) if width]
        yield "  ".join(["", first.rjust(widths[0]), *cells]).rstrip()
