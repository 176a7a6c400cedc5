"""Random draws that belong to a row and an epoch, not to a process.

A run's whole random state is therefore its seed and its position, and neither the number of processes nor
an interruption changes what any row sees.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from hmlc_cli.maple.launch.devices import send

ORDER, AUGMENTATION, NETWORK, SAMPLE = range(4)
_MIXERS = (0x61C88647, 0x7FEB352D, 0x21F0AAAD)  # odd, and known to spread bits well


def generator(seed: int, purpose: int, epoch: int, row: int = 0, view: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, purpose, epoch, row + (view << 62)])


class RowNoise:
    """Uniform noise for a batch, in which each row draws from its own stream."""

    def __init__(self, seed: int, epoch: int, rows: Sequence[int], views: int = 1) -> None:
        self.generators = [
            generator(seed, NETWORK, epoch, row, view) for view in range(views) for row in rows
        ]

    def uniform(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Rows x `shape` values in [0, 1)."""
        draws = np.stack([each.random(tuple(shape), dtype=np.float32) for each in self.generators])
        return send(torch.from_numpy(draws), device)

    def dropout(self, values: Tensor, rate: float) -> Tensor:
        """The host draws one key a row. The device hashes it with each value's position, in 32 bits."""
        if not rate:
            return values
        keys = np.array([each.integers(-(2**31), 2**31) for each in self.generators], np.int32)
        positions = torch.arange(values[0].numel(), dtype=torch.int32, device=values.device)
        bits = positions * _MIXERS[0] + send(torch.from_numpy(keys), values.device)[:, None]
        for mixer in _MIXERS[1:]:
            bits = (bits ^ ((bits >> 16) & 0xFFFF)) * mixer
        return values * (bits >= round((rate - 0.5) * 2**32)).view_as(values) / (1 - rate)
