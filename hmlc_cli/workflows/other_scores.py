"""Any model's scores, laid over the rows and classes of a data file."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace

import numpy as np

from hmlc_cli.data.closure import raised
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.named import NamedMatrix, joined_provenance, orient
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_scores

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    values: ScoreMatrix  # NaN in a row that has none, and minus infinity in a cell that has none
    name: str
    record: Provenance | None  # None if hmlc did not make them
    assigned: bool = False

    @classmethod
    def of(cls, data: DataFile) -> Scores:
        record, attrs = Provenance.of(data, "scores"), data.attrs("scores")
        return cls(data.score_matrix(), data.name, record or None, bool(attrs.get("assigned")))

    @classmethod
    def read(cls, spec: Spec, data: DataFile) -> Scores:
        """From any file that `hmlc score` reads. A parent with no scores takes its children's highest."""
        source = open_source(spec)
        part = (source.part or "scores").strip("/")
        if part not in ("scores", "solver/z") or not is_data_file(source):
            options = ReadOptions(known_classes=data.classes, sparse=data.holds_sparse)
            return _laid_over(read_scores(source, options), data)
        with open_data_file(source) as other:
            own = cls.of(other)
            matrix = NamedMatrix(
                own.values if part == "scores" else other.read_matrix(part, ScoreMatrix),
                source.name,
                other.ids,
                other.classes,
                listed=bool(other.attrs("scores").get("listed")),
                oriented=True,
                hierarchy=other.hierarchy(),
                provenance=own.record,
                stored=True,
            )
            return replace(_laid_over(matrix, data), assigned=own.assigned)


def _laid_over(matrix: NamedMatrix, data: DataFile) -> Scores:
    hierarchy, own = data.hierarchy(), [data.classes[column] for column in np.flatnonzero(~data.derived())]
    unnamed = data.classes if matrix.names or data.n_classes in matrix.shape else own
    matrix = orient(matrix, data.ids, unnamed)
    rows = match(data.ids, matrix.ids or data.ids)
    classes = data.match_classes(matrix.classes if matrix.names else unnamed, matrix.source)
    if not matrix.listed or (classes.positions < 0).all():
        classes.require(hierarchy.is_leaf)
    elif len(classes.lacking(hierarchy.is_leaf)) <= len(classes.extra):  # silence hides a misspelling
        classes.refuse_misspellings(remedy="spell them alike, or remove those lines")
    if classes.extra:
        log.info("%s; their scores are not used", classes.message())
    values = ScoreMatrix.of(matrix.values).take_rows(rows, np.nan)
    unscored = ~values.predicted()
    if unscored.all():
        raise HmlcError(f"{matrix.source} has scores for no row of {data.name} ({listing(data.ids, 3)})")
    values = classes.take(values).map(lambda scores: np.where(np.isnan(scores), -np.inf, scores))
    if (classes.columns < 0).any():
        values = raised(values, hierarchy, classes.columns < 0)
    record = joined_provenance(matrix, data, rows, classes.columns) if matrix.provenance else None
    return Scores(values.fill_rows(unscored, np.nan), matrix.source, record)
