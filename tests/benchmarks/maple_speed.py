"""Training images per second on one GPU: an untrained ViT-B/16 on 256-pixel JPEGs, with 35 classes.

    python -m tests.benchmarks.maple_speed [paper|scaled][+flat][+compile] ...

Beside each rate stands that of the same steps on pixels that are already decoded, which no loader can beat.
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
from hmlc_cli.maple.launch.specimen import save_backbone

from hmlc_cli.maple.launch.check import specimen_job
from hmlc_cli.maple.launch.devices import visible_devices
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.resources import feeding_threads, limit_threads

RUNS = [f"{preset}{more}" for preset in ("paper", "scaled") for more in ("+flat", "", "+compile")]
ROWS = {"paper": 16 * 64, "scaled": 256 * 16}


def epoch_seconds(trainer):
    trainer.state.step, started = 0, time.perf_counter()
    trainer.train_epoch(trainer.model)
    return time.perf_counter() - started


def measure(folder, backbone, run):
    preset, *switches = run.split("+")
    job = specimen_job(
        folder, ROWS[preset], backbone=backbone, preset=preset, **dict.fromkeys(switches, True)
    )
    trainer = Trainer(job, None, RunFolder(folder), ranks=Ranks(torch.device(visible_devices("auto")[0])))
    first, fed = epoch_seconds(trainer), epoch_seconds(trainer)
    (pixels,) = trainer.feed.batches([range(job.settings.batch_size)])
    trainer.feed.batches = lambda batches, epoch: (pixels for _ in batches)
    rates = [len(job.train) / seconds for seconds in (fed, epoch_seconds(trainer))]
    print(f"{run}: {rates[0]:.0f} images/s, {rates[1]:.0f} if decoded; start {first - fed:.0f} s", flush=True)


def main():
    limit_threads(feeding_threads())
    with tempfile.TemporaryDirectory() as folder:
        backbone = save_backbone(Path(folder, "backbone"))
        for run in sys.argv[1:] or RUNS:
            measure(Path(folder), backbone, run)


if __name__ == "__main__":
    main()
