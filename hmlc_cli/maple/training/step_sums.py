"""Each step's loss and requests, summed over the processes, without making a GPU wait."""

from __future__ import annotations

from collections import deque

import torch
from torch import Tensor

from hmlc_cli.maple.launch.devices import send
from hmlc_cli.maple.launch.ranks import Ranks

# On a GPU the host queues the next step while the last one runs, and so learns its result a step late.
STEPS_BEHIND = {"cuda": 1, "cpu": 0}


class StepSums:
    """Every process reads the same sums after the same step, so all stop or save together."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self.pending: deque[tuple[Tensor, torch.cuda.Event | None]] = deque()

    def add(self, loss: Tensor, stop: bool, save: bool) -> None:
        requests = send(torch.tensor([stop, save], dtype=torch.float64), self.ranks.device)
        sums = self.ranks.sum_in_place(torch.cat([loss.detach().double()[None], requests]))
        copy = sums.to("cpu", non_blocking=True)
        self.pending.append((copy, torch.cuda.current_stream().record_event() if sums.is_cuda else None))

    def read(self, last: bool) -> tuple[float, bool, bool]:
        """The loss that has come in since the last call, and whether to stop or save.

        After the `last` step, and before a stop or a save, it waits for every step.
        """
        loss = stop = save = 0.0
        while len(self.pending) > (0 if last or stop or save else STEPS_BEHIND[self.ranks.device.type]):
            sums, copied = self.pending.popleft()
            if copied:
                copied.synchronize()
            loss, stop, save = (a + b for a, b in zip((loss, stop, save), sums.tolist(), strict=True))
        return loss, bool(stop), bool(save)
