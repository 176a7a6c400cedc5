"""The paper's Table 6: parameters, FLOPs and latency of MAPLE over the flat model, for AID's 35 classes.

python -m tests.benchmarks.maple_overhead [BATCH_SIZE ...]

BACKBONE names a folder to use in place of the download.
"""

import os
import sys
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from hmlc_cli.maple.launch.devices import autocast, resolve_precision, visible_devices
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.pretrained.backbone import load_backbone
from hmlc_cli.maple.settings import Settings
from hmlc_cli.reading.vocabularies.load import load_hierarchy

DEVICE = torch.device(visible_devices("auto")[0])
MPNET_WIDTH = 768


def build(flat):
    settings, hierarchy = (
        Settings(flat=flat, backbone=os.environ.get("BACKBONE", Settings.backbone)),
        load_hierarchy("aid"),
    )
    sentences = torch.randn(len(hierarchy), MPNET_WIDTH)  # their values change no cost
    vit, spec = load_backbone(settings.backbone, settings.image_size)
    return Maple(vit, spec, settings, hierarchy, sentences, []).to(DEVICE).eval()


def images(count):
    return torch.randint(256, (count, 3, 224, 224), dtype=torch.uint8, device=DEVICE)


def gigaflops(model):
    # The counter does not see inside every fused attention kernel.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(images(1))
    return counter.get_total_flops() / 1e9


@torch.no_grad()
def milliseconds(models, batch_size):
    """Per image, the best of alternating runs; on a CPU, in CPU time."""
    clock, repeats = (time.perf_counter, 10) if DEVICE.type == "cuda" else (time.process_time, 3)
    best, batch = [float("inf")] * len(models), images(batch_size)
    for _ in range(repeats):
        for index, model in enumerate(models):
            start = clock()
            with autocast(DEVICE, resolve_precision("auto", DEVICE)):
                model(batch).cpu()
            best[index] = min(best[index], 1000 * (clock() - start) / batch_size)
    return best


def show(what, flat, maple):
    print(f"{what}: flat {flat:.2f}, MAPLE {maple:.2f}, overhead {maple / flat - 1:+.1%}", flush=True)


def main():
    models = [build(flat=True), build(flat=False)]
    show("parameters (M)", *(sum(weight.numel() for weight in model.parameters()) / 1e6 for model in models))
    show("GFLOPs per image", *map(gigaflops, models))
    for batch_size in map(int, sys.argv[1:] or (8, 16, 32, 64)):
        show(f"ms per image on {DEVICE}, batch {batch_size}", *milliseconds(models, batch_size))


if __name__ == "__main__":
    main()
