"""A run's epochs as TensorBoard scalars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


class Board:
    """It starts afresh from the epochs that the checkpoint holds, so a resumed run repeats no point."""

    def __init__(self, folder: Path | None, epochs: Sequence[Mapping[str, Any]]) -> None:
        self.writer = None
        if folder is not None:
            from torch.utils.tensorboard import SummaryWriter

            for stale in folder.glob("events.out.tfevents.*"):
                stale.unlink()
            self.writer = SummaryWriter(str(folder))
        for epoch in epochs:
            self.add(epoch)

    def add(self, epoch: Mapping[str, Any]) -> None:
        if self.writer is not None:
            for name, value in epoch.items():
                if name != "epoch" and value is not None:
                    self.writer.add_scalar(name, value, epoch["epoch"])
            self.writer.flush()

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()
