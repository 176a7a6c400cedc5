"""/amendments: every answer that a file has taken in, and every label that changed because of one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.row_keys import digests, positions

PATH = "amendments"
NUMBERS = ("was", "now", "answered", "round")


@dataclass(frozen=True)
class Amendments:
    """One entry for each cell, the oldest first. Where a label was confirmed, `was` equals `now`."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    was: NDArray[np.int8]
    now: NDArray[np.int8]
    answered: NDArray[np.bool_]  # False if it followed from an answer, through the hierarchy
    round: NDArray[np.int32]  # 1 for the first run of `amend`

    @classmethod
    def of(cls, data: DataFile) -> "Amendments":
        """Cells are stored by name, so those of rows or classes that the file has lost are left out."""
        if not data.has(PATH):
            return cls(*(np.zeros(0, kind) for kind in (np.intp, np.intp, np.int8, np.int8, bool, np.int32)))
        rows, columns = (
            positions(digests(data.read_strings(f"{PATH}/{part}")), digests(names))
            for part, names in (("ids", data.ids), ("classes", data.classes))
        )
        was, now, answered, number = (data.read(f"{PATH}/{part}") for part in NUMBERS)
        if len({len(part) for part in (rows, columns, was, now, answered, number)}) > 1:
            raise data.error(PATH, "must hold lists of one length")
        return cls(rows, columns, was, now, answered.astype(bool), number)[(rows >= 0) & (columns >= 0)]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: NDArray) -> "Amendments":
        return Amendments(*(part[some] for part in vars(self).values()))

    def standing(self) -> "Amendments":
        """Each cell's latest answer, with the label that it had before its first."""
        return self[self.answered].net()

    def net(self) -> "Amendments":
        """Each cell's latest entry, with the label that it had before its first."""
        keys = self.rows.astype(np.int64) << 32 | self.columns
        first = np.unique(keys, return_index=True)[1]
        last = self[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]]
        return Amendments(last.rows, last.columns, self.was[first], last.now, last.answered, last.round)

    def append_to(self, data: DataFile) -> None:
        for part, names, places in (("ids", data.ids, self.rows), ("classes", data.classes, self.columns)):
            earlier = data.read_strings(f"{PATH}/{part}") if data.has(f"{PATH}/{part}") else []
            data.put(f"{PATH}/{part}", earlier + [names[place] for place in places.tolist()])
        for part in NUMBERS:
            before = [data.read(f"{PATH}/{part}")] if data.has(f"{PATH}/{part}") else []
            data.put(f"{PATH}/{part}", np.concatenate([*before, getattr(self, part)]))
