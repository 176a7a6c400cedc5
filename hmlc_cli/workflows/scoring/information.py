"""Each class's information, which weights `smin_weighted` and `fmax_weighted`."""

from __future__ import annotations

import logging

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.metrics.cafa import information_accretion
from hmlc_cli.reading.formats import read_table
from hmlc_cli.workflows.scoring.problem import Problem

log = logging.getLogger(__name__)


def class_information(problem: Problem, path: str | None) -> tuple[NDArray[np.float64], str]:
    """The weight of each graded class, from a file or else from the labels, and where it came from."""
    classes, names = problem.classes, problem.hierarchy.names
    if path is None:
        labels = problem.reference
        labels = closed_upward(labels, classes.truth) if problem.inputs.assigned else labels
        bits = information_accretion(labels, classes.truth)
        return bits[classes.graded], f"information accretion in {problem.reference_name}"
    source, given = _read_weights(path)
    matched = classes.vocabulary.match(list(given), source, problem.hierarchy)
    # A retired id may be listed beside the class that replaced it, whose own weight counts.
    column = {name: i for i, name in enumerate(given)}
    found = np.array([column.get(name, other) for name, other in zip(names, matched.columns, strict=True)])
    if (found < 0).all():
        raise HmlcError(f"{source} ({listing(given, 3)}) weights none of the classes ({listing(names, 3)})")
    if lacking := [name for name, position in zip(names, found, strict=True) if position < 0]:
        log.warning(
            "%s lacks %s, given weight 0: %s", source, counted(len(lacking), "class"), listing(lacking)
        )
    return np.where(found >= 0, np.array(list(given.values()))[found], 0.0), source


def _read_weights(path: str) -> tuple[str, dict[str, float]]:
    """A class and its weight on each line, as in CAFA's IA.txt, under an optional header."""
    table = read_table(path)
    weights: dict[str, float] = {}
    for line, cells in enumerate(table.head()):
        cells = [cell for cell in cells if cell]
        try:
            name, text = cells
            weight = float(text.replace(",", "."))
        except ValueError:
            if line == 0:
                continue
            weight = np.nan
        if not 0 <= weight < np.inf:
            raise HmlcError(f"{table.place(line)}: expected a class and a weight of 0 or more")
        if weights.setdefault(name, weight) != weight:
            raise HmlcError(f"{table.place(line)} gives {name!r} a second, different weight; keep one")
    return table.name, weights
