"""The features and the text of the training, validation and test parts, as one matrix and one list."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from hmlc_cli.data.codes import SPLIT_NAMES
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.provenance import Provenance
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.workflows.importing.parts import Part

log = logging.getLogger(__name__)


def add_inputs(data: DataFile, parts: Sequence[Part]) -> None:
    matrices = [part.features for part in parts if part.features is not None]
    text = tuple(next((matrix.columns.text for matrix in matrices if matrix.columns), ()))
    if any(matrix.text for matrix in matrices):
        _require(parts, "text", [bool(part.features and part.features.text) for part in parts])
        data.set_text(texts := [row for matrix in matrices for row in matrix.text or ()])
        if blank := [data.ids[row] for row, cell in enumerate(texts) if not cell or cell.isspace()]:
            log.warning("%s no text: %s", counted(len(blank), "row has", "rows have"), listing(blank))
    columns = Columns()
    if any(matrix.shape[1] for matrix in matrices):
        _require(parts, "features", [part.features is not None for part in parts])
        values, columns = _stacked(matrices)
        records = [matrix.provenance for matrix in matrices if matrix.provenance]
        data.set_features(values, None, reduce(Provenance.__or__, records).store(data) if records else None)
    replace(columns, text=text).store(data)


def _require(parts: Sequence[Part], what: str, present: list[bool]) -> None:
    if not all(present):
        lacking, having = parts[present.index(False)], parts[present.index(True)]
        raise HmlcError(
            f"{lacking.matrices[-1].source} has no {what}, but {having.matrices[-1].source} has; "
            f"give the {SPLIT_NAMES[lacking.split]} rows {what} too"
        )


def _stacked(matrices: list[NamedMatrix]) -> tuple[Any, Columns]:
    own = [matrix.columns or Columns.named(matrix.names or []) for matrix in matrices]
    if len(matrices) == 1:
        return matrices[0].values, own[0]
    columns, blocks = next((each for each in own if each.features), Columns()), [m.values for m in matrices]
    if all(each.features for each in own):
        columns = reduce(Columns.joined, own)
        blocks = [_over(matrix, each, columns) for matrix, each in zip(matrices, own, strict=True)]
    for matrix, block in zip(matrices, blocks, strict=True):
        if block.shape[1] != blocks[0].shape[1]:
            raise HmlcError(
                f"{matrix.source} has {counted(block.shape[1], 'feature')}, but {matrices[0].source} has "
                f"{blocks[0].shape[1]:,}; give all rows the same features"
            )
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks), columns
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr"), columns


def _over(matrix: NamedMatrix, own: Columns, columns: Columns) -> Any:
    """A file that lists its features is silent about those that are 0 in all its rows."""
    if not matrix.listed:
        return columns.carry(matrix.values, own, matrix.source, "the other rows")
    from scipy import sparse

    places, width = match(own.feature_names, columns.feature_names), len(columns.feature_names)
    listed = sparse.csr_array(matrix.values)
    moved = sparse.csr_array((listed.data, places[listed.indices], listed.indptr), (listed.shape[0], width))
    return moved.toarray() if isinstance(matrix.values, np.ndarray) else moved.sorted_indices()
