"""Iterative stratification (Sechidis et al., "On the Stratification of Multi-label Data")."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def stratify(positives: NDArray[np.bool_], sizes: Sequence[int], random: np.random.Generator) -> NDArray:
    """Each row's part, for parts of exactly `sizes` rows that share every class's positives in proportion.

    The class with the fewest rows left is dealt first, each row to the part that most lacks that class.
    """
    n = len(positives)
    part = np.full(n, -1)
    room = list(sizes)
    left = positives.sum(axis=0)
    wanted = np.outer(np.array(sizes) / max(n, 1), left)
    by_class = np.ascontiguousarray(positives.T)
    while left.any():
        rarest = random.choice(np.flatnonzero(left == left[left > 0].min()))
        rows = random.permutation(np.flatnonzero(by_class[rarest] & (part < 0)))
        # The jitter only settles exact ties, which would otherwise all go to the first part.
        lacking = (wanted[:, rarest] + 1e-6 * random.random(len(room))).tolist()
        for row in rows.tolist():
            best = max((p for p in range(len(room)) if room[p]), key=lacking.__getitem__)
            part[row] = best
            room[best] -= 1
            lacking[best] -= 1
        for p in range(len(room)):
            dealt = positives[rows[part[rows] == p]].sum(axis=0)
            wanted[p] -= dealt
            left -= dealt
    part[random.permutation(np.flatnonzero(part < 0))] = np.repeat(np.arange(len(room)), room)
    return part
