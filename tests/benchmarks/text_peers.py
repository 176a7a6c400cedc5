"""hmlc's commands beside Omikuji and napkinXC, from the library records of TIB-SID to each one's top 5.

python -m tests.benchmarks.text_peers [--schemes gnd bk] [--models hmlc bonsai] [--labels all] [--threads 2]

With RESULTS=folder, finished runs are kept. Every model is graded here, on the records' own codes; for hmlc,
the figure of `hmlc score` is printed too. Needs `pip install omikuji napkinxc`.
"""

import argparse
import csv
import gzip
import itertools
import json
import math
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.timed import measured
from tests.support import DATA, shell

SOURCE = DATA / "tib-sid"
MASKS = {"all": "", "unlabelled": "--missing 0.6 --unit rows --among all", "coarsened": "--coarsen 0.5"}
USUAL = ["hmlc", "hmlc-fast", "napkinxc", "parabel", "bonsai"]
# bonsai-fine leaves out the coarsened rows, whose roots Bonsai would learn to suggest.
OTHERS = ["bonsai-fine", "hmlc-embed"]


def records(scheme, parts):
    for part in parts:
        with gzip.open(SOURCE / f"{part}.jsonl.gz", "rt", encoding="utf-8") as lines:
            for record in map(json.loads, lines):
                if record[scheme]:
                    yield {key: record[key] for key in ("id", "title", "abstract")} | {
                        "codes": record[scheme]
                    }


def write(path, rows):
    with open(path, "w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def importing(scheme, labels):
    command = "hmlc import train.jsonl --test-table new.jsonl --text title,abstract --label-columns codes"
    command += f" --class-names {SOURCE}/{scheme}-names.tsv"
    command += "" if scheme == "gnd" else f" --hierarchy {SOURCE}/{scheme}-edges.tsv"
    return command + (f" | hmlc mask {MASKS[labels]}" if MASKS[labels] else "")


def prepare(folder, scheme, labels, options):
    """Write the records, and for the peers the same with only the labels that `hmlc mask` leaves."""
    folder.mkdir(parents=True, exist_ok=True)

    def training():
        parts = ["train", "dev"] if options.graded == "test" else ["train"]
        return itertools.islice(records(scheme, parts), 0, None, options.every)

    write(folder / "train.jsonl", training())
    write(folder / "new.jsonl", records(scheme, [options.graded]))
    left = {}
    if MASKS[labels]:
        from hmlc_cli.data.datafile import DataFile

        shell(f"{importing(scheme, labels)} -o masked.h5", folder)
        with DataFile.open(folder / "masked.h5") as data:
            ids, classes, matrix = data.ids, data.classes, data.label_matrix()
        positives = matrix.positives().tolil().rows
        left = {ids[i]: [classes[j] for j in positives[i]] for i in (matrix.absent == -1).nonzero()[0]}
    write(folder / "fine.jsonl", (row for row in training() if row["id"] not in left))
    write(
        folder / "given.jsonl",
        (row | {"codes": left.get(row["id"], row["codes"])} for row in training()),
    )


def script(scheme, labels, model, options):
    if not model.startswith("hmlc"):
        peer, rows = model.removesuffix("-fine"), "fine" if model.endswith("-fine") else "given"
        return (
            f"{sys.executable} {Path(__file__).with_name('text_trees.py')} "
            f"{peer} {options.threads} {rows}.jsonl new.jsonl {model}.tsv > /dev/null"
        )
    embed = f" | hmlc embed --text-model {options.text_model}" if model == "hmlc-embed" else ""
    return f"""
        {importing(scheme, labels)}{embed} -o {model}-data.h5
        hmlc train {model}-data.h5 {"--set fast=true" if model == "hmlc-fast" else ""} -o {model}-model.h5
        hmlc predict {model}-data.h5 --model {model}-model.h5 --assigned --top 5 -o {model}-scored.h5
        hmlc export {model}-scored.h5 --rows test --top 5 -o {model}.tsv
    """


def ndcg_at_5(folder, model):
    with open(folder / "new.jsonl") as lines:
        truth = {record["id"]: set(record["codes"]) for record in map(json.loads, lines)}
    discounts, total = [1 / math.log2(place + 2) for place in range(5)], 0
    with open(folder / f"{model}.tsv", newline="") as file:
        for row, lines in itertools.groupby(csv.DictReader(file, delimiter="\t"), lambda line: line["id"]):
            gain = sum(discounts[place] for place, line in enumerate(lines) if line["class"] in truth[row])
            total += gain / sum(discounts[: len(truth[row])])
    return total / len(truth)


def run(folder, scheme, labels, model, options):
    if not (folder / "given.jsonl").exists():
        prepare(folder, scheme, labels, options)
    commands = f"export OMP_NUM_THREADS={options.threads}\n{script(scheme, labels, model, options)}"
    figures = measured(folder, model, commands) | {"nDCG@5": ndcg_at_5(folder, model)}
    if model.startswith("hmlc"):
        report = shell(f"hmlc score {model}-scored.h5 --assigned --metrics ndcg@5 --format json", folder)
        figures["by hmlc score"] = json.loads(report.stdout)["all"]["ndcg_at_5"]
        figures["model MB"] = (folder / f"{model}-model.h5").stat().st_size / 1e6
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schemes", nargs="+", default=["msc", "bk", "gnd"])
    parser.add_argument("--models", nargs="+", default=USUAL, choices=USUAL + OTHERS)
    parser.add_argument("--labels", nargs="+", default=["all"], choices=MASKS)
    parser.add_argument("--graded", default="test", choices=["test", "dev"], help="dev trains on train alone")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="train on every N-th record")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--text-model", default="sentence-transformers/all-MiniLM-L6-v2", help="of hmlc-embed"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for scheme, labels, model in itertools.product(options.schemes, options.labels, options.models):
            name = f"{scheme}-{labels}-{options.graded}-{options.every}-{options.threads}"
            figures = run(Path(os.environ.get("RESULTS", scratch), name), scheme, labels, model, options)
            listed = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
            print(f"{scheme}, {labels} labels, {model}: {listed}", flush=True)


if __name__ == "__main__":
    main()
