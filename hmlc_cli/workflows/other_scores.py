"""Any model's scores, laid over the rows and classes of a data file."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmlc_cli.data import sparse
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.lazy import blocks_of, is_sparse
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.source import Spec, open_source
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.learners.stored import raised
from hmlc_cli.reading.named import NamedMatrix, joined_provenance, orient, take
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_scores
from hmlc_cli.workflows.scoring.inputs import open_data


@dataclass(frozen=True)
class Scores:
    values: Any  # dense or sparse; NaN in a row that has none, and minus infinity in a cell that has none
    name: str
    record: Provenance | None  # None if hmlc did not make them
    assigned: bool = False

    @classmethod
    def of(cls, data: DataFile) -> "Scores":
        values, record, attrs = data.matrix("scores"), Provenance.of(data, "scores"), data.attrs("scores")
        return cls(values, data.name, record or None, bool(attrs.get("assigned")))

    @classmethod
    def read(cls, spec: Spec, data: DataFile) -> "Scores":
        """From any file that `hmlc score` reads. A parent with no scores takes its children's highest."""
        source = open_source(spec)
        with ExitStack() as closing:
            if ours := open_data(source, "scores", closing):
                own = cls.of(ours)
                matrix = NamedMatrix(
                    own.values,
                    ours.name,
                    ours.ids,
                    ours.classes,
                    listed=bool(ours.attrs("scores").get("listed")),
                    oriented=True,
                    provenance=own.record,
                    stored=True,
                )
            else:
                matrix = read_scores(
                    source, ReadOptions(known_classes=data.classes, sparse=data.holds_sparse)
                )
        given = [name for name, derived in zip(data.classes, data.derived(), strict=True) if not derived]
        unnamed = data.classes if matrix.names or data.n_classes in matrix.shape else given
        matrix, hierarchy = orient(matrix, data.ids, unnamed), data.hierarchy()
        rows, columns = match(data.ids, matrix.ids or data.ids), match(data.classes, matrix.names or unnamed)
        lacking = [data.classes[column] for column in np.flatnonzero((columns < 0) & hierarchy.is_leaf)]
        if lacking and not (matrix.listed and (columns >= 0).any()):
            raise HmlcError(
                f"{matrix.source} has no scores for {counted(len(lacking), 'class')} of {data.name}: "
                f"{listing(lacking)}; its classes are {listing(matrix.names or ())}"
            )
        values = take(matrix.values, rows, columns, np.nan)
        if not is_sparse(values):
            values = np.where(np.isnan(values) & scored_rows(values)[:, None], -np.inf, values)
        if not scored_rows(values).any():
            raise HmlcError(f"{matrix.source} has scores for no row of {data.name} ({listing(data.ids, 3)})")
        record = joined_provenance(matrix, data, rows, columns) if matrix.provenance else None
        values = raised(values, hierarchy, columns < 0) if (columns < 0).any() else values
        return cls(values, source.name, record, bool(ours and own.assigned))


def scored_rows(values: Any) -> np.ndarray:
    """Whether each row was predicted."""
    parts = [
        ~np.isnan(block.absent) if isinstance(block, sparse.SparseMatrix) else ~np.isnan(block).all(axis=1)
        for _, block in blocks_of(values)
    ]
    return np.concatenate(parts) if parts else np.zeros(0, bool)
