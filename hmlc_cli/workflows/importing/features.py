"""Stacking the features and the text of the training, validation and test parts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hmlc_cli.data.codes import SPLIT_NAMES
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, unmatched
from hmlc_cli.reading.named import NamedMatrix, take
from hmlc_cli.workflows.importing.parts import Part


def stack_text(parts: Sequence[Part]) -> list[str] | None:
    """The text of all parts, if there is any."""
    texts = [part.features and part.features.text for part in parts]
    if any(texts) and not all(texts):
        lacking = next(part for part, text in zip(parts, texts, strict=True) if not text)
        raise HmlcError(
            f"{lacking.matrices[-1].source} has no text; give the {SPLIT_NAMES[lacking.split]} rows text too"
        )
    return [row for text in texts for row in text or ()] or None


def stack_features(parts: Sequence[Part]) -> tuple[Any, list[str] | None] | None:
    """The features of all parts and their names, if there are any."""
    matrices = [part.features for part in parts if part.features is not None]
    if not any(matrix.shape[1] for matrix in matrices):
        return None
    for part in parts:
        if part.features is None:
            raise HmlcError(
                f"{part.matrices[0].source} has no features, but {matrices[0].source} has; "
                f"give the {SPLIT_NAMES[part.split]} rows features too"
            )
    if len(matrices) == 1:
        return matrices[0].values, matrices[0].names
    names = next((matrix.names for matrix in matrices if matrix.names is not None), None)
    blocks = [matrix.values for matrix in matrices]
    if names is not None and all(matrix.names is not None for matrix in matrices):
        for matrix in matrices[1:]:
            own = matrix.names or []
            names = names + [own[i] for i in unmatched(match(names, own), len(own))]
        blocks = [_over_features(matrix, names) for matrix in matrices]
    for matrix, block in zip(matrices, blocks, strict=True):
        if block.shape[1] != blocks[0].shape[1]:
            raise HmlcError(
                f"{matrix.source} has {counted(block.shape[1], 'feature')}, but {matrices[0].source} has "
                f"{blocks[0].shape[1]:,}; give all rows the same features"
            )
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.concatenate(blocks), names
    from scipy import sparse

    return sparse.csr_array(sparse.vstack([sparse.csr_array(block) for block in blocks])), names


def _over_features(matrix: NamedMatrix, names: list[str]) -> Any:
    """A sparse file, or a nominal column, is silent about the features that are 0 in all its rows."""
    own, values = matrix.names or [], matrix.values
    columns = match(names, own)
    nominal = {name.partition("=")[0]: i for i, name in enumerate(own) if "=" in name}
    lacking = np.flatnonzero(columns < 0).tolist()
    if not matrix.listed and (
        lost := [names[c] for c in lacking if names[c].partition("=")[0] not in nominal]
    ):
        raise HmlcError(
            f"{matrix.source} lacks the features {listing(lost)}; give all rows the same features"
        )
    if isinstance(values, np.ndarray):
        result = take(values, np.arange(len(values)), columns, 0)
        for column in [] if matrix.listed else lacking:  # a missing nominal is missing in every column
            result[np.isnan(values[:, nominal[names[column].partition("=")[0]]]), column] = np.nan
        return result
    moved = np.empty(len(own), values.indices.dtype)
    moved[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    result = type(values)(
        (values.data, moved[values.indices], values.indptr), shape=(values.shape[0], len(names))
    )
    return result.sorted_indices()
