"""Finding rows that are copies of one another. A model that is graded on a copy of a row it learned from
looks better than it is, so copies stay on one side of every split.

Rows may also be identical because their inputs are coarse, such as three yes-or-no answers. Those are
independent cases, which new data will repeat, and must be free to fall on both sides.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.row_keys import Digests, RowKeys, digests, feature_digests
from hmlc_cli.data.tars import locate, read_file
from hmlc_cli.errors import HmlcError
from hmlc_cli.matrices.csr import new_csr, rows_of

Groups = NDArray[np.intp]  # a number for each row, from 0 up, which the rows of a group share

SHORT_TEXT = 20  # characters; below this a text may be just a category
FEW_COPIES = 10
MOST_SHARE = 0.05  # of all rows; an input that more of them have is a usual case
# The rows expected to have some features, if the columns were independent. Columns that follow from one
# another, such as a town and its county, make large groups look unlikely too, so those need more evidence.
MOST_BY_CHANCE, MOST_BY_CHANCE_IF_MANY = 0.1, 1e-6
SAMPLE_BYTES = 1 << 14
PACKED_ROWS = 64  # are read at a time


def copies_in(data: DataFile, image_root: str | None = None) -> Groups:
    """The groups of rows that have the same text or the same image, or else all their inputs alike."""
    return find_copies(
        data.n_rows,
        data.text() if data.has("text") else None,
        data.features() if data.has("features") else None,
        _image_digests(data, image_root) if data.has("images") else None,
    )


def copies_of(data: DataFile, others: Sequence[RowKeys]) -> NDArray[np.bool_]:
    """Whether each row has the text of a row of another file or, where they have no texts, its features."""
    ours, copied = RowKeys.of(data), np.zeros(data.n_rows, bool)
    for theirs in others:
        if ours.text is not None and theirs.text is not None:
            sizes, is_alone = _sizes(np.r_[ours.text, theirs.text]), ours.features is None
            copied |= np.isin(ours.text, theirs.text) & _telling_texts(data.text(), sizes, is_alone)
        elif ours.features is not None and theirs.features is not None:
            sizes = _sizes(np.r_[ours.features, theirs.features])
            copied |= _telling_features(data.features(), sizes, np.isin(ours.features, theirs.features))
    return copied


def find_copies(
    rows: int, text: Sequence[str] | None = None, features: Any = None, images: Digests | None = None
) -> Groups:
    groups = np.arange(rows) if images is None else numbered(images)
    inputs = np.zeros(rows, np.uint64) if images is None else images  # a digest of them all
    if text is not None:
        texts = digests(" ".join(each.casefold().split()) for each in text)
        is_alone, inputs = features is None and images is None, inputs + texts
        groups = joined(groups, _only(texts, _telling_texts(text, _sizes(texts), is_alone)))
    if features is not None:  # two products of one make and size are not copies, if their titles differ
        sizes = _sizes(inputs := inputs + feature_digests(features))
        groups = joined(groups, _only(inputs, _telling_features(features, sizes, sizes > 1)))
    return groups


def joined(first: NDArray, second: NDArray | None) -> Groups:
    """The smallest groups that part no group of either kind."""
    first = numbered(first)
    if second is None or not has_groups(second := numbered(second)):
        return first
    if not has_groups(first) or np.array_equal(first, second):
        return second
    from scipy.sparse.csgraph import connected_components

    rows = len(first)
    links = new_csr((np.ones(rows), (first, rows + second)), shape=(2 * rows, 2 * rows))
    return numbered(connected_components(links, directed=False)[1][first])


def has_groups(groups: NDArray) -> bool:
    """Whether any two rows are in one group."""
    return len(np.unique(groups)) < len(groups)


def _telling_texts(text: Sequence[str], sizes: NDArray[np.integer], is_alone: bool) -> NDArray[np.bool_]:
    """Whether each text marks its rows as copies. Beside other inputs, a usual one is a mere placeholder."""
    lengths = np.array([len(each.strip()) for each in text], dtype=int)
    is_rare = sizes[: len(text)] <= (np.inf if is_alone else MOST_SHARE * len(sizes))
    return ((lengths >= SHORT_TEXT) & is_rare) | ((lengths > 0) & (sizes[: len(text)] <= FEW_COPIES))


def _telling_features(
    features: Any, sizes: NDArray[np.integer], asked: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Whether the features of each of the `asked` rows mark it as a copy."""
    rows = features.shape[0]
    telling = asked & (sizes[:rows] <= max(FEW_COPIES, MOST_SHARE * len(sizes)))
    if telling.any():
        most = np.where(sizes[:rows][telling] <= FEW_COPIES, MOST_BY_CHANCE, MOST_BY_CHANCE_IF_MANY)
        telling[telling] = np.log(rows) + _log_chances(features, telling) < np.log(most)
    return telling


def _log_chances(features: Any, asked: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For some rows, the sum over the columns of the log of the share of rows that have the same value.

    A sample of the other rows tells those shares well enough.
    """
    step = max(1, features.size >> 22)
    sampled = asked | (np.arange(len(asked)) % step == 0)
    cells = new_csr(features[np.flatnonzero(sampled)], dtype=np.float32)
    cells.eliminate_zeros()
    rows, columns = cells.shape
    values = np.nan_to_num(cells.data, nan=-np.inf).view(np.uint32)
    same = numbered(cells.indices.astype(np.int64) << 32 | values)
    of_zero = np.log(np.maximum(rows - np.bincount(cells.indices, minlength=columns), 1) / rows)
    gain = np.log(np.bincount(same)[same] / rows) - of_zero[cells.indices]
    return (of_zero.sum() + np.bincount(rows_of(cells), gain, rows))[asked[sampled]]


def _image_digests(data: DataFile, image_root: str | None) -> Digests:
    """Of the files' bytes. What is no file, such as a tile, goes by its name."""
    if data.has("image_data"):
        return digests(_packed_contents(data))
    root = image_root or data.attrs("images").get("root", "")
    paths = [Path(root, name) for name in data.read_strings("images")]
    keys = list(map(str, paths))
    for row, path in enumerate(paths):
        with suppress(OSError, HmlcError):
            keys[row] = str(locate(path)[2])
    for most in (SAMPLE_BYTES, None):  # only the files that are alike so far are read, and first in part
        for row in np.flatnonzero(_sizes(digests(keys)) > 1).tolist():
            with suppress(FileNotFoundError, HmlcError):
                keys[row] += hashlib.sha256(read_file(paths[row], most)).hexdigest()
    return digests(keys)


def _packed_contents(data: DataFile) -> Iterator[str]:
    offsets = data.read("image_data/offsets").astype(np.int64)
    for first in range(0, data.n_rows, PACKED_ROWS):
        ends = offsets[first : first + PACKED_ROWS + 1]
        content = data.read("image_data/bytes", slice(ends[0], ends[-1]))
        for start, end in pairwise((ends - ends[0]).tolist()):
            yield hashlib.sha256(content[start:end].data).hexdigest()


def _sizes(keys: NDArray) -> NDArray[np.intp]:
    """How many rows have each row's key."""
    numbers, counts = np.unique(keys, return_inverse=True, return_counts=True)[1:]
    return counts[numbers]


def _only(keys: NDArray, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The groups of equal keys among some rows; each other row is by itself."""
    return np.where(rows, numbered(keys), len(keys) + np.arange(len(keys)))


def numbered(keys: NDArray) -> Groups:
    """In the order of their first rows, so that rows with no copy keep their order."""
    first, numbers = np.unique(keys, return_index=True, return_inverse=True)[1:]
    return np.argsort(np.argsort(first))[numbers.ravel()]
