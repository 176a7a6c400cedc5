"""Time splits: the labels that the truth has gained since an earlier release, in CAFA's three settings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import POSITIVE, CellMatrix
from hmlc_cli.workflows.scoring.classes import ClassPlan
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


def find_gains(
    truth: Side, earlier: Side, classes: ClassPlan, namespaces: dict[str, NDArray], knowledge: Knowledge
) -> Gains:
    """Both releases are read through today's hierarchy, so an edge that was added gains nothing."""
    vocabulary, found = classes.vocabulary, match(truth.ids, earlier.ids)
    if (found < 0).all():
        raise HmlcError(
            f"{earlier.source} ({listing(earlier.ids, 3)}) and {truth.source} ({listing(truth.ids, 3)}) have "
            "no id in common; spell them alike, or drop --earlier if all rows are new"
        )
    # A class that no row has today still made its ancestors known.
    then = vocabulary.match(earlier.classes, earlier.source)
    former = [vocabulary.known.names[node] for node in then.positions.tolist() if node >= 0]
    wider = vocabulary.with_ancestors([*classes.truth.names, *former])
    known = vocabulary.labels(earlier, found, wider, True)[0].take_columns(classes.graded) == POSITIVE
    now = vocabulary.labels(truth, np.arange(len(found)), classes.truth, True)[0].take_columns(classes.graded)
    gained, knew_any, rows = (now == POSITIVE) & ~known, known.any_in(), {}
    for name, inside in (namespaces or {"": np.ones(len(classes.truth), bool)}).items():
        knew = known.any_in(inside[classes.graded])
        settings = {
            "any": np.ones_like(knew),
            "none": ~knew_any,
            "limited": knew_any & ~knew,
            "partial": knew,
        }
        rows[name] = gained.any_in(inside[classes.graded]) & settings[knowledge]
    gains = Gains(known, found < 0, rows)
    if not gains.anywhere.any():
        raise HmlcError(
            f"no row of {truth.source} has gained a label since {earlier.source}"
            + ("" if knowledge == "any" else f" with --knowledge {knowledge}; try another")
        )
    return gains
