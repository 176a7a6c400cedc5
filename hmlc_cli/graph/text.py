"""Texts as points, and their neighbours weighted by cosine."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hmlc_cli.graph.exact import CosineNeighbors, Neighbors
from hmlc_cli.text.vectoriser import TextVectoriser

POWER = 2  # of the cosine. Distances between texts are too nearly equal for a bandwidth to tell them apart
FAR = 2.0  # where a text with no known word is put, so that it is near no other text


def text_points(vectoriser: TextVectoriser, texts: Sequence[str]) -> sparse.csr_array:
    """TF-IDF rows of unit length, and a last column that marks those with no known word."""
    rows = vectoriser.transform(texts)[0]
    empty = sparse.csr_array(np.float32(FAR) * (np.diff(rows.indptr) == 0)[:, None])
    points = sparse.hstack([rows, empty], format="csr")
    points.sort_indices()
    return points


def by_cosine(found: Neighbors, queries: sparse.csr_array) -> CosineNeighbors:
    """The neighbours of some `text_points`, at the distances d for which exp(-d^2) is the cosine's power."""
    cosines = np.minimum(1 - found.distances**2 / 2, 1)
    cosines[(cosines < 1e-5) | (queries[:, [-1]].toarray() > 0)] = 0
    with np.errstate(divide="ignore"):
        return CosineNeighbors(found.indices, np.sqrt(POWER * np.log(1 / cosines)))
