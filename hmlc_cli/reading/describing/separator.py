"""The mark between the classes in one cell."""

import re
import unicodedata
from collections import Counter

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.describing.sample import Sample
from hmlc_cli.reading.packed import printed_names
from hmlc_cli.reading.values import is_integer

_ALWAYS = "|;@\n\t"
_OFTEN_IN_NAMES = ("-", "_", ".", ":", "'", "\u2019")
_PROBABILITY = re.compile(r"(?<![\w.])0\.\d")


def find_separator(sample: Sample, cells: list[str], one_each: bool) -> str | None:
    """The separator in a list's distinct cells: " " for any run of spaces, or None.

    `one_each` is evidence, such as ids that repeat, that a space or a comma is part of a name.
    """
    plain = [cell for cell in cells if fold(cell) not in sample.known and printed_names(cell) is None]
    refuse_other_contents(sample, plain)
    everything = "".join(plain)
    if sure := next((mark for mark in _ALWAYS if mark in everything), None):
        names = list({part.strip() for cell in plain for part in cell.split(sure)})
        for mark in ",;|":
            if joined := _joined(names, mark, {*sample.known, *map(fold, names)}, every_part=True):
                raise sample.ask(
                    f"{listing(joined, 2)} joins classes with {mark!r}, but others with {sure!r}; "
                    f"use one mark, or pass --separator {sure!r} if that is one class"
                )
        return sure
    alone, doubts = {*sample.known, *map(fold, cells)}, []
    for mark in _marks(plain):
        parts = Counter(fold(part) for cell in plain for part in set(cell.split(mark)) if part.strip())
        if all(map(is_integer, parts)):
            if mark in (",", " "):
                return mark
            continue  # codes such as 1.2
        recur = max(parts.values()) > 1
        if sample.known >= set(parts) or (mark == "," and not one_each and (sample.known or recur)):
            return mark
        joined = _joined(plain, mark, alone, every_part=one_each or mark in _OFTEN_IN_NAMES)
        if mark in (",", " ") and not (joined or one_each or sample.known):
            holding = [cell for cell in plain if mark in cell]
            reused = [cell for cell in holding if all(parts[fold(part)] > 1 for part in cell.split())]
            joined = holding if mark == "," else reused * (2 * len(reused) >= len(holding))
        if len(joined) > (mark in _OFTEN_IN_NAMES):  # "sea_lion" may be a coincidence
            doubts.append((mark, joined))
    if doubts:
        mark, joined = doubts[0]
        raise sample.ask(
            f"{listing(joined, 2)} could each be one class or several; pass --separator "
            f"{'space' if mark == ' ' else repr(mark)} or --separator none, or list them with --classes"
        )
    return None


def _marks(cells: list[str]) -> list[str]:
    """The punctuation between words, with a comma first and a space last. An accent is part of its letter."""
    found = Counter(
        mark.strip() for cell in cells[:1000] for mark in re.findall(r"(?<=[\w)])[^\w()]+(?=\w)|_", cell)
    )
    marks = [m for m, _ in found.most_common(6) if m and all(unicodedata.category(c)[0] in "PS" for c in m)]
    return [mark for mark in dict.fromkeys([",", *marks, " "]) if any(mark in cell for cell in cells)]


def _joined(cells: list[str], mark: str, alone: set[str], every_part: bool) -> list[str]:
    """The cells with the mark whose last part, or every part, is a class elsewhere, if half are such."""
    holding = sorted(cell for cell in cells if mark in cell)
    parts = [[fold(part) for part in cell.split(mark)] for cell in holding]
    met = alone if every_part or mark == " " else alone | {each[0] for each in parts}
    found = [
        cell
        for cell, each in zip(holding, parts, strict=True)
        if met.issuperset(each if every_part else each[-1:])
    ]
    return found if 2 * len(found) >= len(holding) else []


def refuse_other_contents(sample: Sample, cells: list[str]) -> None:
    """Pieces of a printed list, and scores in a spelling that was not understood, are no classes."""
    if broken := [cell for cell in cells if re.match(r"""[\[{]+["']|\[[^\]]*$""", cell)]:
        raise sample.ask(
            f"{broken[0][:40]!r} is part of a list; put the whole cell in double quotes, "
            "or pass --separator none if it is a class"
        )
    scores = list(filter(_PROBABILITY.search, cells))
    if sample.role == "scores" and not sample.options.layout and 2 * len(scores) > len(cells):
        raise sample.ask(
            f"{listing(scores, 2)} look like scores, not classes; "
            "write each as class:score, or pass --layout list if they are classes"
        )
