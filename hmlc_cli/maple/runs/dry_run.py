"""Build a job's model and take one step, in this process, keeping nothing."""

from __future__ import annotations

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.maple.launch.placement import Placement
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.runs.torchrun import OUT_OF_MEMORY
from hmlc_cli.maple.training.job import Job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.start import class_sentences
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.resources import format_bytes

ROWS_ON_A_CPU = 2  # it may be a login node's


def take_one_step(job: Job, placement: Placement) -> str:
    """What the step showed. A GPU takes its whole share of a batch, so one that does not fit fails now."""
    settings, device = job.settings, torch.device(placement.devices[0])
    if not job.train:
        return "no labelled row, so no step"
    share = math.ceil((settings.batch_size or 1) / placement.nodes / len(placement.devices))
    rows = np.arange(min(len(job.train), share if placement.has_gpu else ROWS_ON_A_CPU))
    chosen = job.train.rows[rows].tolist()
    digests = {row: job.digests[row] for row in chosen if row in job.digests}
    job = replace(job, settings=replace(settings, batch_size=len(rows)), digests=digests)
    sentences = class_sentences(job)
    with tempfile.TemporaryDirectory(prefix="hmlc-") as scratch:
        try:
            trainer = Trainer(job, sentences, RunFolder(Path(scratch)), ranks=Ranks(device))
            trainer.loader.fill_cache(trainer.ranks, trainer.progress, trainer.stopped)
            (inputs,) = trainer.loader.load([chosen], 0)
            loss = trainer.step(trainer.model, inputs, rows, len(rows)).item() / len(rows)
        except torch.OutOfMemoryError:
            raise HmlcError(OUT_OF_MEMORY) from None
    if not math.isfinite(loss):
        raise HmlcError(f"the first step's loss is {loss}; try --precision fp32, and check the input")
    trained = sum(weight.numel() for weight in trainer.optimizer.weights)
    memory = f", {format_bytes(torch.cuda.max_memory_allocated(device))}" if placement.has_gpu else ""
    return (
        f"one step on {counted(len(rows), 'row')}, on {device} in {trainer.precision}: "
        f"loss {loss:.4f}, {trained:,} trained weights{memory}"
    )
