"""Another model's scores as a prior: matched by id and name, and refused if they would leak hidden labels."""

import logging
from contextlib import ExitStack
from typing import Any

import numpy as np
from scipy.special import expit

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.regions import MOST_DENSE_CELLS, classwise
from hmlc_cli.data.sparse import SparseMatrix, cellwise, count, dense, fill_rows
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.source import Spec, open_source
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.learners.stored import raised
from hmlc_cli.learners.training_set import Prior
from hmlc_cli.reading.named import NamedMatrix, joined_provenance, orient, take
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_scores
from hmlc_cli.workflows.scoring.inputs import open_data
from hmlc_cli.workflows.scoring.scale import find_scale

log = logging.getLogger(__name__)

MOST_OVERSHOOT = 3  # a regression onto 0/1 labels may pass 1, but not by more


def read_prior(spec: Spec, data: DataFile) -> Prior:
    """Scores in any form that `hmlc score` reads, as probabilities for the rows and classes of `data`."""
    source, large = open_source(spec), data.holds_sparse and data.n_rows * data.n_classes > MOST_DENSE_CELLS
    with ExitStack() as closing:
        ours = open_data(source, "scores", closing)
        certified = None if ours or not source.part else open_data(source, "solver/z", closing)
        ours = ours or certified
        if ours is None:
            matrix = read_scores(source, ReadOptions(known_classes=data.classes, sparse=large))
            return Prior(_aligned(matrix, data), source.name, None)
        values, assigned = (
            _certified(ours) if certified else ours.matrix("scores"),
            ours.attrs("scores").get("assigned"),
        )
        values = values if large else dense(values, f"{ours.name}: a dense copy of /scores")
        matrix = NamedMatrix(
            values, ours.name, ours.ids, ours.classes, oriented=True, provenance=Provenance.of(ours, "scores")
        )
    record = joined_provenance(matrix, data, match(data.ids, ours.ids), match(data.classes, ours.classes))
    if leaks := record.withheld(data):
        verb = "may have been" if record.withheld(data, ["presumed"]) else "was"
        raise HmlcError(
            f"{ours.name} {verb} fitted on {counted(leaks, 'label')} that {data.name} hides or holds out for "
            "testing\nfit the prior again, after mask and split"
        )
    return Prior(_aligned(matrix, data, bool(assigned)), source.name, record)


def _certified(data: DataFile) -> Any:
    if data.is_sparse("solver/z"):
        return SparseMatrix(data.read_sparse("solver/z"), data.read("solver/z/absent"))
    return data.read("solver/z")


def _aligned(matrix: NamedMatrix, data: DataFile, assigned: bool = False) -> Any:
    """A parent is raised to its children if it is missing, or was scored only as `assigned`."""
    given = [name for name, derived in zip(data.classes, data.derived(), strict=True) if not derived]
    unnamed = data.classes if matrix.names or data.n_classes in matrix.shape else given
    matrix = orient(matrix, data.ids, unnamed)
    rows, columns = match(data.ids, matrix.ids or data.ids), match(data.classes, matrix.names or unnamed)
    hierarchy = data.hierarchy()
    lacking = [data.classes[c] for c in np.flatnonzero((columns < 0) & hierarchy.is_leaf)]
    if lacking and not (matrix.listed and (columns >= 0).any()):
        raise HmlcError(
            f"{matrix.source} has no scores for {counted(len(lacking), 'class')} of {data.name}: "
            f"{listing(lacking)}; its classes are {listing(matrix.names or ())}"
        )
    values = take(
        cellwise(lambda scores: scores.astype(np.float32, copy=False), matrix.values), rows, columns, np.nan
    )
    scored = count(cellwise(np.isnan, values), axis=1) < data.n_classes
    if not scored.any():
        raise HmlcError(f"{matrix.source} has scores for no row of {data.name} ({listing(data.ids, 3)})")
    if not scored.all():
        log.info("%s has no scores for %s, which get no pull", matrix.source, counted((~scored).sum(), "row"))
    finite = cellwise(lambda scores: np.where(np.isnan(scores), np.float32(-np.inf), scores), values)
    if find_scale(finite, None) == "logits":
        log.info("%s has scores well below 0, so they are taken as logits", matrix.source)
        finite = cellwise(expit, finite)
    elif (highest := finite.max(axis=1).max()) > MOST_OVERSHOOT:
        raise HmlcError(
            f"{matrix.source} has scores up to {highest:g}; a prior needs probabilities or logits"
        )
    values, lifted = cellwise(lambda scores: np.clip(scores, 0, 1), finite), (columns < 0) | assigned
    if lifted.any():
        values = cellwise(np.maximum, values, classwise(np.multiply, lifted, raised(values, hierarchy)))
    return fill_rows(values, ~scored, np.nan)
