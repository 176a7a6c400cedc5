"""Trying things before a job: one step of it, and a node on made-up images with an untrained backbone."""

import json
import math
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.source import ImageSource
from hmlc_cli.maple.launch.devices import resolve_precision, shared_precision, within_gpu_memory
from hmlc_cli.maple.launch.placement import Placement
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.settings import resolve_settings
from hmlc_cli.maple.torchrun import WORKER, launch, process_environment
from hmlc_cli.maple.training.job import Job, LabelledRows, prepare_job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.resources import format_bytes

ROWS_ON_A_CPU = 2  # of a dry run, since it may be a login node's
TOLERANCE = {"fp32": 1e-3, "bf16": 2e-2, "fp16": 2e-2}  # of an epoch's loss, relative to the CPU's
ROWS_PER_DEVICE, TIMED_STEPS = 64, 40
IMAGES, SIDE, GROUPS, LEAVES = 128, 256, 7, 28  # 35 classes, as in the paper's AID
TINY = {"embed_dim": 64, "depth": 2, "num_heads": 2, "patch_size": 32}


def dry_run(job: Job, placement: Placement, folder: RunFolder) -> Iterator[str]:
    """Lines that show the settings, the launch and one step. Nothing is kept."""
    folder.refuse_changes(job)
    yield from (f"# {name}: {value}" for name, value in asdict(job.settings).items())
    yield f"# torchrun, over {'nccl' if placement.has_gpu else 'gloo'}:"
    variables = [f"{name}={value}" for name, value in process_environment(placement).items()]
    yield shlex.join([*variables, *placement.torchrun(*WORKER, "JOB_FILE")])
    yield f"# {take_one_step(job, placement, folder)}" if job.train else "# no labelled row, so no step"


def take_one_step(job: Job, placement: Placement, folder: RunFolder) -> str:
    """What the step showed. A GPU takes its whole share of a batch, so one that does not fit fails now."""
    settings, device = job.settings, torch.device(placement.devices[0])
    share = math.ceil((settings.batch_size or 1) / placement.nodes / len(placement.devices))
    rows = np.arange(min(len(job.train), share if placement.has_gpu else ROWS_ON_A_CPU))
    with within_gpu_memory():
        trainer = Trainer(
            replace(job, settings=replace(settings, batch_size=len(rows))), folder, Ranks(device)
        )
        (inputs,) = trainer.load([rows])
        loss = trainer.step(trainer.model, inputs, rows, len(rows)).item() / len(rows)
    if not math.isfinite(loss):
        raise HmlcError(f"the first step's loss is {loss}; try --precision fp32, and check the input")
    trained = sum(weight.numel() for weight in trainer.optimizer.weights)
    memory = f", {format_bytes(torch.cuda.max_memory_allocated(device))}" if placement.has_gpu else ""
    return (
        f"one step on {counted(len(rows), 'row')}, on {device} in {trainer.precision}: "
        f"loss {loss:.4f}, {trained:,} trained weights{memory}"
    )


class Finding(NamedTuple):
    check: str
    detail: str
    passed: bool = True


def check_node(placement: Placement, speed: bool = True) -> Iterator[Finding]:
    """Each finding as soon as it is known. It trains through the same launcher as a real run."""
    built = f", built for CUDA {torch.version.cuda}" if torch.version.cuda else ""
    yield Finding("software", f"PyTorch {torch.__version__}{built}")
    if placement.has_gpu:
        for device in placement.devices:
            gpu = torch.cuda.get_device_properties(device)
            about = f"{gpu.name}, {format_bytes(gpu.total_memory)}, sm_{gpu.major}{gpu.minor}"
            yield Finding("device", f"{device}: {about}")
    else:
        yield Finding("device", "the CPU; no GPU is in use")
    precision = shared_precision(
        [resolve_precision("auto", torch.device(each)) for each in placement.devices]
    )
    yield Finding("precision", precision)
    threads = int(process_environment(placement)["OMP_NUM_THREADS"])
    yield Finding("loaders", f"{counted(threads, 'thread')} for each process")
    with tempfile.TemporaryDirectory(prefix="hmlc-") as scratch:
        try:
            yield from _compare(Path(scratch), placement, precision)
            if speed and placement.has_gpu:
                yield from _time(Path(scratch), placement)
        except HmlcError as error:
            yield Finding("training", str(error).splitlines()[0], passed=False)


def _compare(scratch: Path, placement: Placement, precision: str) -> Iterator[Finding]:
    small = {
        "backbone": save_backbone(scratch / "tiny", **TINY),
        "batch_size": 16,
        "head_learning_rate": 1e-2,
    }
    # In a process of its own too: a CUDA context in this one would lock the others out of an exclusive GPU.
    reference = _train(scratch, Placement(["cpu"]), 64, epochs=3, precision="fp32", **small)
    found = _train(scratch, replace(placement, even_alone=True), 64, epochs=3, **small)
    library = f"NCCL {'.'.join(map(str, torch.cuda.nccl.version()))}" if placement.has_gpu else "gloo"
    yield Finding("collectives", f"{library}, {counted(len(placement.devices), 'process', 'processes')}")
    losses = np.array([[epoch["train_loss"] for epoch in run] for run in (found, reference)])
    gap = float(abs(losses[0] / losses[1] - 1).max())
    fall = f"the loss goes from {losses[0, 0]:.4f} to {losses[0, -1]:.4f}"
    yield Finding("training", f"{fall}, within {gap:.2%} of one CPU's in fp32", gap <= TOLERANCE[precision])


def _time(scratch: Path, placement: Placement) -> Iterator[Finding]:
    backbone, most = save_backbone(scratch / "base"), len(placement.devices)
    alone = None  # one GPU's rate
    for count in sorted({most, *(2**power for power in range(most.bit_length()))}):
        part, batch = replace(placement, devices=placement.devices[:count]), ROWS_PER_DEVICE * count
        epochs = _train(scratch, part, TIMED_STEPS * batch, backbone=backbone, epochs=2, batch_size=batch)
        rate = TIMED_STEPS * batch / epochs[-1]["seconds"]
        alone = alone or rate
        scaling = f", {rate / alone / count:.0%} of {count} times one" if count > 1 else ""
        detail = f"{rate:,.0f} images a second on {counted(count, 'GPU')}{scaling} (ViT-B/16, batch {batch})"
        yield Finding("speed", detail)


def _train(scratch: Path, placement: Placement, rows: int, **given: Any) -> list[dict[str, Any]]:
    """The epochs' metrics, under the default for GPUs."""
    settings = resolve_settings(None, {"text_model": "random"} | given, has_gpu=True)
    folder = RunFolder(scratch / "run", temporary=True)
    with launch(prepare_job(painted_rows(scratch / "images", rows), settings), placement, folder):
        return folder.read_metrics()


def save_backbone(folder: Path, **arguments: Any) -> str:
    """A ViT-B/16 with random weights, or what `arguments` make of it."""
    architecture = "vit_base_patch16_224"
    torch.manual_seed(0)
    network = timm.create_model(architecture, **arguments)
    folder.mkdir()
    config = {"architecture": architecture, "model_args": arguments, "pretrained_cfg": network.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), folder / "model.safetensors")
    return str(folder)


def painted_rows(folder: Path, rows: int) -> LabelledRows:
    """Noisy JPEGs with a stripe for each of their classes. Rows beyond `IMAGES` use the files again."""
    random = np.random.default_rng(0)
    colours = random.integers(0, 224, (LEAVES, 3))
    labels = np.zeros((IMAGES, LEAVES + GROUPS), np.int8)
    folder.mkdir(exist_ok=True)
    for image in range(min(rows, IMAGES)):
        classes = random.integers(LEAVES, size=4)
        labels[image, classes] = labels[image, LEAVES + classes % GROUPS] = 1
        pixels = colours[classes].repeat(SIDE // 4, axis=0) + random.integers(0, 32, (SIDE, SIDE, 1))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{image}.jpg", quality=90)
    names = [f"class {at}" for at in range(LEAVES + GROUPS)]
    hierarchy = Hierarchy(names, [(LEAVES + leaf % GROUPS, leaf) for leaf in range(LEAVES)])
    images, ids = np.arange(rows) % IMAGES, [str(row) for row in range(rows)]
    source = ImageSource(folder, [f"{image}.jpg" for image in images])
    return LabelledRows(
        "the images", ids, source, hierarchy, LabelMatrix.of(labels[images]), np.zeros(rows, np.uint8)
    )
