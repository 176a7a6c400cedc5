"""Data frames as arrays: rows by their index and columns by their names, never by position.

pandas is not imported. Whatever has `columns` and `to_numpy` counts, so a Polars frame does too.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.matching import match, repeats, unmatched


def is_frame(values: Any) -> bool:
    return hasattr(values, "columns") and hasattr(values, "to_numpy")


def row_names(values: Any) -> list[str] | None:
    """The index of a frame or a series, as text; None for anything that has none."""
    index = getattr(values, "index", None)
    return None if index is None or callable(index) else [str(item) for item in index]


def column_names(values: Any) -> list[str] | None:
    """The column names of a frame, as text; None for anything else."""
    return [str(item) for item in values.columns] if is_frame(values) else None


def is_numbering(names: Sequence[str]) -> bool:
    """Whether these are 0, 1, 2 and so on, which pandas gives an axis that nobody named."""
    return all(name == str(position) for position, name in enumerate(names))


def numbers(values: Any, what: str) -> Any:
    """An array of real numbers, in which pandas's NA and None are NaN. A sparse matrix stays as it is."""
    if hasattr(values, "tocsr"):
        return values
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biuf":
            array = np.asarray(values.astype(float) if hasattr(values, "isna") else array.astype(float))
    except (TypeError, ValueError) as error:
        raise HmlcError(f"{what} must hold only numbers ({error}); make any ids the index") from None
    return array


def by_name(values: Any, ids: Sequence[str] | None, classes: Sequence[str] | None, what: str) -> Any:
    """The `numbers` of a frame or a series, in the order of `ids` and `classes`.

    An axis keeps its order where either side has no names for it. Names that differ are an error.
    """
    array = numbers(values, what)
    for axis, (own, wanted) in enumerate(((row_names(values), ids), (column_names(values), classes))):
        if own is not None and wanted is not None and own != list(wanted):
            array = array.take(positions(own, wanted, what, ("row", "column")[axis]), axis)
    return array


def label_codes(values: Any, what: str) -> NDArray[np.int8]:
    """Dense labels as int8: 1, 0, and -1 for an unknown one, which may be given as NaN."""
    array = numbers(values, what)
    array = array.toarray() if hasattr(array, "toarray") else array
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), UNKNOWN, array)
    in_range = not array.size or (array.min() >= UNKNOWN and array.max() <= POSITIVE)
    if not in_range or (array.dtype.kind == "f" and (array % 1).any()):
        wrong = array[~np.isin(array, (POSITIVE, NEGATIVE, UNKNOWN))][0]
        raise HmlcError(f"{what} cannot hold {wrong}; a label is 1 or 0, and an unknown label is -1 or NaN")
    return array.astype(np.int8, copy=False)


def like(template: Any, array: NDArray, classes: Sequence[str]) -> Any:
    """The array as a frame with the index of `template`, if that is one. Its columns keep their labels."""
    if not is_frame(template):
        return array
    if row_names(template) is None:
        return type(template)(dict(zip(classes, array.T, strict=True)))
    labels = {str(label): label for label in template.columns}
    return type(template)(array, index=template.index, columns=[labels.get(name, name) for name in classes])


def positions(own: list[str], wanted: Sequence[str], what: str, noun: str) -> list[int]:
    if repeated := repeats(own):
        raise HmlcError(f"{what} repeats the {noun} {listing(repeated)}, so it cannot be matched by name")
    found = match(wanted, own)
    if len(own) == len(wanted) and is_numbering(own) and (found < 0).all():
        return list(range(len(own)))
    missing = [wanted[at] for at in np.flatnonzero(found < 0).tolist()]
    extra = [own[at] for at in unmatched(found, len(own)).tolist()]
    if missing or extra:
        faults = [f"lacks the {noun} {listing(missing)}"] * bool(missing)
        faults += [f"has the unknown {noun} {listing(extra)}"] * bool(extra)
        raise HmlcError(f"{what} {' and '.join(faults)}; name them alike, or pass .to_numpy() to go by order")
    return found.tolist()
