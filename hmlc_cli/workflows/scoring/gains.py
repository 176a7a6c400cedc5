"""Time splits: the labels that the truth has gained since an earlier release, in CAFA's three settings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import POSITIVE, CellMatrix
from hmlc_cli.workflows.scoring.classes import ClassPlan, namespaces
from hmlc_cli.workflows.scoring.settings import Knowledge
from hmlc_cli.workflows.scoring.sides import Side


@dataclass(frozen=True)
class Gains:
    """Over all rows of the truth, and the graded classes."""

    known: CellMatrix  # the positives of the earlier release, closed upward
    is_new: NDArray[np.bool_]  # the rows that it lacks
    rows: dict[str, NDArray[np.bool_]]  # for each namespace, those that are graded in it

    @property
    def anywhere(self) -> NDArray[np.bool_]:
        return np.any(list(self.rows.values()), axis=0)


def find_gains(truth: Side, earlier: Side, classes: ClassPlan, knowledge: Knowledge) -> Gains:
    """Both releases are read through today's hierarchy, so an edge that was added gains nothing."""
    vocabulary, graded, found = classes.vocabulary, classes.graded, match(truth.ids, earlier.ids)
    if (found < 0).all():
        raise HmlcError(
            f"{earlier.source} ({listing(earlier.ids, 3)}) and {truth.source} ({listing(truth.ids, 3)}) have "
            "no id in common; spell them alike, or drop --earlier if all rows are new"
        )
    # What was known must not pass for a gain, even where it is misspelt or its class is not graded.
    vocabulary.match(earlier.classes, earlier.source).refuse_misspellings(vocabulary.renames.values())
    wider = vocabulary.widened(classes.truth, earlier)
    before = vocabulary.labels(earlier, found, wider, is_thin=True)[0] == POSITIVE
    now = vocabulary.labels(truth, np.arange(len(found)), classes.truth, is_thin=True)[0] == POSITIVE
    known, rows = before.take_columns(graded), {}
    gained = now.take_columns(graded) & ~known
    knew_any = (earlier.labels.row_max() == POSITIVE)[found] & (found >= 0)
    for name, inside in (namespaces(wider) or {"": np.ones(len(wider), bool)}).items():
        knew = before.any_in(inside) if name else knew_any
        fits = {"any": np.ones_like(knew), "none": ~knew_any, "limited": knew_any & ~knew, "partial": knew}
        rows[name] = gained.any_in(inside[graded]) & fits[knowledge]
    gains = Gains(known, found < 0, rows)
    if not gains.anywhere.any():
        raise HmlcError(
            f"no row of {truth.source} has gained a label since {earlier.source}"
            + ("" if knowledge == "any" else f" with --knowledge {knowledge}; try another")
        )
    return gains
