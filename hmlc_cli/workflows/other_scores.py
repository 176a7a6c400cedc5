"""Any model's scores, laid over the rows and classes of a data file."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.closure import raised
from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.frames import is_numbering
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.data.row_keys import RowKeys
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.reading.formats.data_file import is_data_file, open_data_file
from hmlc_cli.reading.named import NamedMatrix, orient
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
            matrix = read_scores(source, options)
            return laid_over(
                matrix, data, data.classes if data.n_classes in matrix.shape else given_classes(data)
            )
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
            )
            return replace(laid_over(matrix, data, data.classes), assigned=own.assigned)


def laid_over(
    matrix: NamedMatrix, data: DataFile, classes: list[str], renames: Mapping[str, str] | None = None
) -> Scores:
    """Columns with no names are `classes`. Rows with none are all the file's, or its test rows."""
    ids, hierarchy = data.ids, data.hierarchy()
    if matrix.ids is None and data.n_rows not in matrix.shape and (data.split() == TEST).any():
        ids = [data.ids[row] for row in np.flatnonzero(data.split() == TEST)]
    matrix = orient(matrix, ids, classes)
    if matrix.ids is None and not is_numbering(ids):
        log.info("%s has no ids, so its rows are taken in the order %s", matrix.source, listing(ids, 3))
    ids, source = matrix.ids or ids, matrix.source
    rows = match(data.ids, ids)
    values = ScoreMatrix.of(matrix.values).take_rows(rows, np.nan)
    if (unscored := ~values.predicted()).all():
        theirs, ours = listing(ids, 3), listing(data.ids, 3)
        raise HmlcError(f"{source} has scores for no row of {data.name}: it has {theirs}, and that {ours}")
    if extra := [ids[at] for at in unmatched(rows, len(ids))]:
        log.warning(
            "%s: left out %s that %s lacks: %s", source, counted(len(extra), "row"), data.name, listing(extra)
        )
    if unscored.any():
        log.info("%s has no scores for %s", source, counted(unscored.sum(), "row"))

    found = data.match_classes(matrix.classes if matrix.names else classes, matrix.source, renames)
    is_lacking = found.columns < 0
    if is_lacking.all() or not matrix.listed:
        found.require(hierarchy.is_leaf, "add their scores, spell them alike, or leave those classes out")
    elif len(found.lacking(hierarchy.is_leaf)) <= len(found.extra):  # a list's silence hides a misspelling
        found.refuse_misspellings(remedy="spell them alike, or remove those lines")
    if found.extra:
        log.warning("%s; left them out", found.message())

    values = found.take(values)
    if is_lacking.any():
        values = values.map(lambda scores: np.where(np.isnan(scores), -np.inf, scores))
        values = raised(values, hierarchy, is_lacking).fill_rows(unscored, np.nan)
    if not matrix.provenance:
        return Scores(values, matrix.source, None)
    spellings = _spellings(matrix.ids, data.ids, rows), _spellings(matrix.names, data.classes, found.columns)
    return Scores(values, matrix.source, matrix.provenance.renamed(*spellings).arriving(RowKeys.of(data)))


def given_classes(data: DataFile) -> list[str]:
    """Those that no hierarchy added, which alone are in an order that a user knows."""
    return [data.classes[column] for column in np.flatnonzero(~data.derived())]


def _spellings(theirs: list[str] | None, ours: list[str], found: NDArray[np.intp]) -> dict[str, str]:
    return {theirs[at]: name for at, name in zip(found.tolist(), ours, strict=True) if theirs and at >= 0}
