"""This process's place among the training processes, and the few things they do together."""

from __future__ import annotations

import inspect
import os
from collections import deque
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from hmlc_cli.maple.launch.devices import send

SECONDS_TO_WAIT = 600  # the processes work in step, so one that is this late has hung
# On a GPU the host queues the next step while the last one runs, and so learns its result a step late.
STEPS_BEHIND = {"cuda": 1, "cpu": 0}


@dataclass(frozen=True)
class Ranks:
    """The default is one process on the CPU, with no process group."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009
    rank: int = 0
    count: int = 1
    local_rank: int = 0
    local_count: int = 1

    @classmethod
    def join(cls, devices: list[str], even_alone: bool = False) -> Ranks:
        """Join the group that torchrun describes: NCCL on GPUs, gloo on CPUs."""
        rank, count, local_rank, local_count = (
            int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
        )
        device = torch.device(devices[local_rank])
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if count > 1 or even_alone:
            distributed.init_process_group(
                "nccl" if device.type == "cuda" else "gloo",
                timeout=timedelta(seconds=SECONDS_TO_WAIT),
                device_id=device if device.type == "cuda" else None,
            )
        return cls(device, rank, count, local_rank, local_count)

    @property
    def grouped(self) -> bool:
        return distributed.is_initialized()

    def averaging(self, model: torch.nn.Module) -> torch.nn.Module:
        """The model with its gradients averaged over the processes. Training changes none of its buffers."""
        if not self.grouped:
            return model
        renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
        options: dict[str, Any] = {"forward_sync_buffers" if renamed else "broadcast_buffers": False}
        gpus = [self.device] if self.device.type == "cuda" else None
        return DistributedDataParallel(model, gpus, gradient_as_bucket_view=True, **options)

    def whole_batch(self, values: Tensor, rows: int) -> Tensor:
        """The values of a batch's rows, which were dealt to the processes in turn. Ours keep a gradient."""
        if not self.grouped:
            return values
        ours = values.new_zeros(max(rows, self.count), *values.shape[1:])
        ours[self.rank :: self.count] = values
        return (self.sum_in_place(ours.detach().clone()) + (ours - ours.detach()))[:rows]

    def leave(self) -> None:
        if self.grouped:
            distributed.destroy_process_group()

    def sum(self, *values: float) -> list[float]:
        """Each value summed over all processes, which also makes them wait for each other."""
        return self.sum_in_place(torch.tensor(values, dtype=torch.float64, device=self.device)).tolist()

    def sum_in_place(self, values: Tensor) -> Tensor:
        """The same for a tensor on the device. Under NCCL this is only queued."""
        if self.grouped:
            distributed.all_reduce(values)
        return values

    def gather(self, value: Any) -> list[Any]:
        """Every process's value, in rank order."""
        values = [value] * self.count
        if self.grouped:
            distributed.all_gather_object(values, value)
        return values


class StepSums:
    """Each step's loss and requests, summed over the processes so that all stop or save together."""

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
