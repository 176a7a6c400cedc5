"""Labels: whether each class applies to each row, does not, or is not known to."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.matrices.cell_matrix import CellMatrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1


class LabelMatrix(CellMatrix):
    """Labels as int8. A row's absent cells are negative or unknown, so its positives are all stored."""

    def positives(self) -> csr_array:
        return (self == POSITIVE).as_csr()

    def labelled(self) -> NDArray[np.bool_]:
        """Whether each row has a known label."""
        return self.row_max() != UNKNOWN
