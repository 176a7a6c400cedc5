"""The CPU seconds of a training step with 30 classes and with 30,000, under the fast preset.

    python -m tests.benchmarks.maple_classes

The classes form a tree of three levels, and each row has three leaves. A text has 64 tokens. An image's step
is timed without the frozen blocks, which are cached.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.maple import MapleLearner
from hmlc_cli.maple.checks import painted_rows
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.workflows.training import prepare

ROWS, STEPS = 32, 8
BACKBONES = {"text": "sentence-transformers/all-MiniLM-L6-v2", "images": "facebook/dinov2-small"}


def data_with(folder, roots, parents, leaves):
    random, painted = np.random.default_rng(0), painted_rows(folder, ROWS)
    labels = np.zeros((ROWS, leaves), np.int8)
    np.put_along_axis(labels, random.integers(leaves, size=(ROWS, 3)), 1, axis=1)
    data = DataFile.create(painted.ids, [f"leaf {at}" for at in range(leaves)])
    data.set_codes("labels", labels)
    data.put("images", painted.source.paths, {"root": str(folder)})
    data.set_text([f"{row} words" * 64 for row in range(ROWS)])
    pairs = [(f"parent {at % parents}", f"leaf {at}") for at in range(leaves)]
    pairs += [(f"root {at % roots}", f"parent {at}") for at in range(parents)]
    attach_hierarchy(data, Hierarchy.from_pairs(pairs))
    return data


def step_seconds(data, kind, folder):
    learner = MapleLearner.configured({"input": kind, "backbone": BACKBONES[kind], "text_model": "random"})
    runtime = Runtime("cpu", run_dir=folder)
    learner, training = prepare(data, learner, runtime)
    job, _, run = learner.plan(training, runtime)
    trainer, rows = Trainer(job, run), np.arange(job.settings.batch_size)
    trainer.fill_cache()
    (inputs,), seconds = trainer.load([rows]), []
    for _ in range(STEPS):
        started = time.process_time()
        trainer.step(trainer.model, inputs, rows, len(rows))
        seconds.append(time.process_time() - started)
    return np.median(seconds[1:])


def main():
    with tempfile.TemporaryDirectory() as folder:
        sets = [data_with(Path(folder), *sizes) for sizes in ((3, 7, 20), (30, 970, 29_000))]
        for kind in BACKBONES:
            few, many = (step_seconds(data, kind, folder) for data in sets)
            print(
                f"{kind}: {few:.2f} s with 30 classes, {many:.2f} s with 30,000: {many / few:.2f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
