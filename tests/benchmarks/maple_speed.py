"""Training speed on images and text, on 1, 2 and 4 GPUs, beside a plain timm or transformers loop.

    python -m tests.benchmarks.maple_speed [--ranks 1,2,4] [--inputs images,text] [--small]

It needs no data and no network: the backbones are an untrained ViT-B/16 and BERT-base, on made-up JPEGs and
texts with 35 classes. Without GPUs the ranks are CPU processes, for which --small shrinks the networks.
The targets on GPUs are 0.9 of the plain loop's rows a second, and 90% scaling.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler

from hmlc_cli.maple import checks
from hmlc_cli.maple.launch.devices import autocast, visible_devices
from hmlc_cli.maple.launch.placement import Placement
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.settings import resolve_settings
from hmlc_cli.maple.torchrun import process_environment
from hmlc_cli.maple.training.job import LabelledRows, prepare_job
from hmlc_cli.maple.training.run_folder import RunFolder
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.resources import thread_count

WORDS = [f"w{number}" for number in range(1000)]
SMALL_BERT = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}


def save_bert(folder, **sizes):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained(folder)
    BertModel(BertConfig(vocab_size=len(words), **sizes), add_pooling_layer=False).save_pretrained(folder)


def made_up_texts(count):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, random.integers(16, 256))) for _ in range(count)]


class Timed:
    """The time that a loop waits for its input."""

    def __init__(self):
        self.waited = 0.0

    def __call__(self, batches):
        batches = iter(batches)
        while True:
            started, batch = time.perf_counter(), next(batches, None)
            self.waited += time.perf_counter() - started
            if batch is None:
                return
            yield batch


def measure(epoch, timed, ranks):
    """The seconds of a second epoch, and the share of them spent waiting."""
    epoch()
    ranks.sum(0)
    timed.waited, started = 0.0, time.perf_counter()
    epoch()
    ranks.sum(0)
    seconds = time.perf_counter() - started
    return seconds, timed.waited / seconds


def ours(trainer):
    network, timed, load = trainer.ranks.averaging(trainer.model), Timed(), trainer.load
    trainer.load = lambda *what: timed(load(*what))

    def epoch():
        trainer.state.step = 0
        trainer.train_epoch(network)

    return measure(epoch, timed, trainer.ranks)


def plain(data, settings, ranks, precision):
    """The loop of either library's tutorial."""
    targets = torch.from_numpy(data.labels.dense()).float()
    if settings.input == "text":
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(settings.backbone)
        model = AutoModelForSequenceClassification.from_pretrained(
            settings.backbone, num_labels=targets.shape[1]
        )

        def collate(rows):
            return dict(
                tokenizer([data.source[row] for row in rows], padding=True, return_tensors="pt")
            ), targets[rows]
    else:
        import timm

        model = timm.create_model(
            f"local-dir:{settings.backbone}", pretrained=True, num_classes=targets.shape[1]
        )
        transform = timm.data.create_transform(224, is_training=True)

        def collate(rows):
            return {"x": torch.stack([transform(data.source.image(row)) for row in rows])}, targets[rows]

    rows, device, timed = range(len(targets)), ranks.device, Timed()
    loader = DataLoader(
        rows,
        settings.batch_size // ranks.count,
        sampler=DistributedSampler(rows, ranks.count, ranks.rank),
        collate_fn=collate,
        num_workers=thread_count(),
        persistent_workers=True,
        pin_memory=device.type == "cuda",
    )
    network = ranks.averaging(model.to(device).train())
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)

    def epoch():
        for inputs, wanted in timed(loader):
            with autocast(device, precision):
                outputs = network(
                    **{name: values.to(device, non_blocking=True) for name, values in inputs.items()}
                )
            logits = getattr(outputs, "logits", outputs).float()
            torch.nn.functional.binary_cross_entropy_with_logits(
                logits, wanted.to(device, non_blocking=True)
            ).backward()
            optimizer.step()
            optimizer.zero_grad()

    return measure(epoch, timed, ranks)


def work(options):
    """What each process of torchrun does."""
    folder, ranks = options.folder, Ranks.join(devices(int(os.environ["WORLD_SIZE"])))
    batch, steps = (8 * ranks.count, 4) if options.small else (64 * ranks.count, 40)
    data = checks.painted_rows(folder / f"images-{ranks.rank}", steps * batch)
    if options.inputs == "text":
        data = LabelledRows(**vars(data) | {"source": made_up_texts(steps * batch)})
    chosen = {"input": options.inputs, "backbone": folder / options.inputs, "text_model": "random"}
    settings = resolve_settings(None, chosen | {"batch_size": batch}, has_gpu=True)
    trainer = Trainer(prepare_job(data, settings), RunFolder(folder), ranks=ranks)
    figures = [*ours(trainer), *plain(data, settings, ranks, trainer.precision)]
    if ranks.rank == 0:
        (folder / "figures.json").write_text(json.dumps([steps * batch, *figures]))
    ranks.leave()


def devices(count):
    found = visible_devices("auto")
    return found * count if found == ["cpu"] else found[:count]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", default="1,2,4")
    parser.add_argument("--inputs", default="images,text")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.folder:
        return work(options)
    print("input   ranks    rows/s  plain loop  ratio  scaling  waiting  plain loop")
    with tempfile.TemporaryDirectory() as folder:
        checks.save_backbone(Path(folder, "images"), **checks.TINY if options.small else {})
        save_bert(Path(folder, "text"), **SMALL_BERT if options.small else {})
        for kind in options.inputs.split(","):
            each = None
            for count in (
                count for count in map(int, options.ranks.split(",")) if len(devices(count)) == count
            ):
                placement = Placement(devices(count))
                program = [
                    "-m",
                    __spec__.name,
                    "--folder",
                    folder,
                    "--inputs",
                    kind,
                    *["--small"] * options.small,
                ]
                environment = os.environ | process_environment(placement)
                environment.pop("SLURM_CPUS_PER_TASK", None)  # each process has only its share of them
                subprocess.run(placement.torchrun(*program), env=environment, check=True)
                rows, seconds, waiting, theirs, their_waiting = json.loads(
                    Path(folder, "figures.json").read_text()
                )
                each = each or rows / seconds / count
                print(
                    f"{kind:8}{count:5}{rows / seconds:10.1f}{rows / theirs:12.1f}{theirs / seconds:7.2f}"
                    f"{rows / seconds / count / each:9.0%}{waiting:9.0%}{their_waiting:12.0%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
