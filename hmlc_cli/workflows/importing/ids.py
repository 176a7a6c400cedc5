"""Naming the rows, and choosing their splits, by lists of ids."""

from pathlib import Path

import numpy as np

from hmlc_cli.data.codes import TEST, VAL
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.read import read_names
from hmlc_cli.workflows.importing.parts import Part, stack_ids


def row_ids(parts: list[Part], spec: Spec | None) -> list[str]:
    """The files' own ids, or those that `spec` lists."""
    if spec is None:
        return stack_ids(parts)
    source = open_source(spec)
    ids, count = read_names(source, "ids"), sum(map(len, parts))
    if named := [matrix.source for part in parts for matrix in part.matrices if matrix.ids is not None]:
        raise HmlcError(f"{named[0]} has ids of its own; leave out --ids")
    if len(ids) != count:
        raise HmlcError(
            f"{source.name} has {counted(len(ids), 'distinct id')} for {counted(count, 'row')}; give one each"
        )
    return ids


def assign_splits(
    split: np.ndarray, ids: list[str], val: Spec | None, test: Spec | None, are_images: bool
) -> None:
    """Mark in `split` the rows that two lists of ids name."""
    taken = np.zeros(len(ids), dtype=bool)
    for code, spec in ((VAL, val), (TEST, test)):
        if spec is None:
            continue
        source = open_source(spec)
        wanted = read_names(source, "ids")
        rows = match(wanted, ids)
        if are_images:  # a list may give "cat01" for the id "cats/cat01.jpg", or the reverse
            by_name = match([Path(name).name for name in wanted], [Path(name).name for name in ids])
            rows = np.where(rows < 0, by_name, rows)
        if lost := [wanted[i] for i in np.flatnonzero(rows < 0)]:
            raise HmlcError(
                f"{source.name} lists {counted(len(lost), 'id')} that the data lacks: {listing(lost)}; "
                f"write them as the data does ({listing(ids[:2])}), or remove them"
            )
        if both := [ids[row] for row in rows[taken[rows] | (split[rows] > code)]]:
            raise HmlcError(
                f"{source.name}: {listing(both)} would be both validation and test rows; choose one"
            )
        split[rows], taken[rows] = code, True
