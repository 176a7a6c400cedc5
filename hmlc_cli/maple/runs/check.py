"""Try a node by training on it, through the same launcher as a real run."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.maple.launch.devices import resolve_precision, shared_precision, working_gpus
from hmlc_cli.maple.launch.placement import Placement
from hmlc_cli.maple.runs import made_up
from hmlc_cli.maple.runs.torchrun import launch, process_environment
from hmlc_cli.maple.settings import resolve_settings
from hmlc_cli.maple.training.job import Job, LabelledRows, prepare_job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.resources import format_bytes

TOLERANCE = {"fp32": 1e-3, "bf16": 2e-2, "fp16": 2e-2}  # of an epoch's loss, relative to the CPU's
ROWS_PER_DEVICE, TIMED_STEPS = 64, 40


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str


def check_node(placement: Placement, speed: bool = True) -> Iterator[Finding]:
    """Each finding as soon as it is known."""
    devices = placement.devices
    built = f", built for CUDA {torch.version.cuda}" if torch.version.cuda else ""
    yield Finding("software", True, f"PyTorch {torch.__version__}{built}")
    if placement.has_gpu:
        for device in devices:
            gpu = torch.cuda.get_device_properties(device)
            about = f"{gpu.name}, {format_bytes(gpu.total_memory)}, sm_{gpu.major}{gpu.minor}"
            yield Finding("device", True, f"{device}: {about}")
    else:
        yield Finding("device", True, "the CPU; no GPU is in use")
    precision = shared_precision([resolve_precision("auto", torch.device(device)) for device in devices])
    yield Finding("precision", True, precision)
    threads = int(process_environment(placement)["OMP_NUM_THREADS"])
    yield Finding("loaders", True, f"{counted(threads, 'thread')} for each process")
    with tempfile.TemporaryDirectory(prefix="hmlc-") as scratch:
        try:
            yield from _compare(Path(scratch), placement, precision)
            if speed and placement.has_gpu:
                yield from _time(Path(scratch), placement)
        except HmlcError as error:
            yield Finding("training", False, str(error).splitlines()[0])


def unusable_gpus() -> list[Finding]:
    """A finding for each GPU that the node lists but that training cannot use."""
    return [Finding("device", False, fault) for fault in working_gpus()[1]]


def made_up_job(folder: Path, rows: int, **settings: Any) -> Job:
    """The default for GPUs, on made-up images."""
    chosen = resolve_settings(None, {"text_model": "random"} | settings, has_gpu=True)
    return prepare_job(LabelledRows.of(made_up.painted_data(folder / "images", rows)), chosen)


def _compare(scratch: Path, placement: Placement, precision: str) -> Iterator[Finding]:
    backbone = made_up.save_backbone(scratch / "tiny", **made_up.TINY)
    job = made_up_job(scratch, 64, backbone=backbone, epochs=3, batch_size=16, head_learning_rate=1e-2)
    exact = replace(job, settings=replace(job.settings, precision="fp32"))
    # In a process of its own too: a CUDA context in this one would lock the others out of an exclusive GPU.
    reference = _train(exact, Placement(["cpu"]), scratch / "reference")
    found = _train(job, replace(placement, even_alone=True), scratch / "compared")
    library = f"NCCL {'.'.join(map(str, torch.cuda.nccl.version()))}" if placement.has_gpu else "gloo"
    yield Finding(
        "collectives", True, f"{library}, {counted(len(placement.devices), 'process', 'processes')}"
    )
    losses = [[epoch["train_loss"] for epoch in run] for run in (found, reference)]
    gap = max(abs(mine / theirs - 1) for mine, theirs in zip(*losses, strict=True))
    yield Finding(
        "training",
        gap <= TOLERANCE[precision],
        f"the loss goes from {losses[0][0]:.4f} to {losses[0][-1]:.4f}, "
        f"and differs from one CPU's in fp32 by {gap:.2%} at most",
    )


def _time(scratch: Path, placement: Placement) -> Iterator[Finding]:
    backbone, most = made_up.save_backbone(scratch / "base"), len(placement.devices)
    alone = None
    for count in sorted({most, *(2**power for power in range(most.bit_length()))}):
        batch = ROWS_PER_DEVICE * count
        job = made_up_job(scratch, TIMED_STEPS * batch, backbone=backbone, epochs=2, batch_size=batch)
        part = replace(placement, devices=placement.devices[:count])
        rate = len(job.train) / _train(job, part, scratch / f"timed-{count}")[-1]["seconds"]
        alone = alone or rate
        scaling = f", {rate / alone / count:.0%} of {count} times one" if count > 1 else ""
        detail = f"{rate:,.0f} images a second on {counted(count, 'GPU')}{scaling} (ViT-B/16, batch {batch})"
        yield Finding("speed", True, detail)


def _train(job: Job, placement: Placement, path: Path) -> list[dict[str, Any]]:
    folder = RunFolder(path, temporary=True)
    with launch(job, placement, folder):
        return folder.read_metrics()
