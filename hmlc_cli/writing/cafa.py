"""Predictions and truth as the CAFA challenge takes them: a target, a term and a score, with no header."""

import logging
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.writing.content import Escape, Lines
from hmlc_cli.writing.delimited import cell

log = logging.getLogger(__name__)

MOST_TERMS = 1500  # that the challenge accepts for a target
LEAST_SCORE = 0.001
ROUNDING = 1e-4


def write(content: Lines, stream: TextIO, escape: Escape = None) -> None:
    """Scores have three decimals and lie in (0, 1]. A target's lines must come from its best down."""
    targets, terms = (np.array(content.columns[heading], object) for heading in ("id", "class"))
    if spaced := [name for name in (*targets, *terms) if name.split() != [name]]:
        raise HmlcError(f"CAFA's format cannot hold the space in {listing(spaced, 3)}; use --long instead")
    ids, names = (np.array([cell(name, escape=escape) for name in axis], object) for axis in (targets, terms))
    are_scores, counts = "score" in content.columns, np.zeros(len(ids), np.intp)
    for rows, columns, given, *_ in content.blocks:
        values = np.ma.filled(given, 0)
        if len(outside := np.flatnonzero((values < -ROUNDING) | (values > 1 + ROUNDING))):
            at = outside[0]
            raise HmlcError(
                f"{targets[rows[at]]!r} scores {values[at]:g} for {terms[columns[at]]!r}, "
                "but CAFA's scores lie between 0 and 1; use --long instead"
            )
        kept = np.flatnonzero(values > LEAST_SCORE / 2)
        kept = kept[_places(rows[kept], counts) < MOST_TERMS] if are_scores else kept
        ends = [f"\t{value:.3f}" if are_scores else "" for value in values[kept].tolist()]
        lines = zip(ids[rows[kept]], names[columns[kept]], ends, strict=True)
        stream.write("".join(f"{row}\t{name}{end}\n" for row, name, end in lines))
    if cut := np.count_nonzero(counts > MOST_TERMS):
        log.info("kept the best %d terms of %s, as CAFA accepts no more", MOST_TERMS, counted(cut, "target"))


def _places(rows: NDArray, counts: NDArray) -> NDArray:
    """How many lines of its row come before each line. `counts`, of earlier blocks, is updated."""
    order, places = np.argsort(rows, kind="stable"), counts[rows]
    places[order] += np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    np.add.at(counts, rows, 1)
    return places
