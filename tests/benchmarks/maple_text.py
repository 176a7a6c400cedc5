"""MAPLE on the products of mwpd: with scarce labels beside the flat head, and joined with `sparse`.

    python -m tests.benchmarks.maple_text [few] [coarse] [join] [--test dev] [--seeds 0,1,2] [--folder DIR]

`few` keeps up to 10 rows a leaf, and `coarse` cuts 90% of the rows to level 1. There both models have the
same rows, schedule and tokens, and no validation rows. `join` learns from the dev rows. The targets are 0.03
of leaf accuracy over the flat head, and 0.01 of weighted F1 over `sparse`. On one core each part takes 15 to
30 minutes; models that `--folder` already holds are not trained again.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from hmlc_cli.data.codes import TEST
from hmlc_cli.data.datafile import DataFile
from tests.support import DATA

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MWPD = DATA / "mwpd"
HIDING = {"few": ("split", "--shots=10"), "coarse": ("mask", "--coarsen=0.9", "--to-level=1")}
TOKENS = {"few": 24, "coarse": 16}  # of a text: fewer than the default, to save time


def made(path, *command):
    if not path.exists():
        subprocess.run(["hmlc", *map(str, command), "-o", path], check=True)
    return path


def imported(path, *tables):
    names = ("--class-names", MWPD / "names.tsv", "--hierarchy", MWPD / "edges.tsv")
    columns = ("--text=title,text", "--label-columns=labels", "--zeros=negative")
    return made(path, "import", MWPD / "train.jsonl.gz", *tables, *names, *columns)


def graded(data, model):
    """The accuracy of each test row's best leaf, and the mean over the levels of its path's weighted F1."""
    with DataFile.open(made(model.with_suffix(".scores"), "predict", data, "--model", model)) as file:
        rows, tree = file.split() == TEST, file.hierarchy()
        truth, scores = file.truth()[rows] == 1, file.scores()[rows]
    best = np.where(tree.is_leaf, scores, -np.inf).argmax(axis=1)
    answers, levels = tree.lineage[best].toarray() > 0, [tree.levels == level for level in (1, 2, 3)]
    f1 = [f1_score(truth[:, at], answers[:, at], average="weighted", zero_division=0) for at in levels]
    return truth[np.arange(len(best)), best].mean(), np.mean(f1)


def scarce(kind, folder, test, seeds):
    whole, found = imported(folder / f"{test}.h5", "--test-table", MWPD / f"{test}.jsonl.gz"), []
    for seed in seeds:
        data = made(folder / f"{test}-{kind}-{seed}.h5", *HIDING[kind], whole, f"--seed={seed}")
        options = (f"--backbone={ENCODER}", f"--text-length={TOKENS[kind]}", f"--seed={seed}")
        command = ("train-maple", data, *options)
        maple = made(data.with_suffix(".maple.h5"), *command)
        flat = made(data.with_suffix(".flat.h5"), *command, "--flat")
        found.append([graded(data, model)[0] for model in (maple, flat)])
        print(f"{kind}, seed {seed}: MAPLE {found[-1][0]:.4f}, flat {found[-1][1]:.4f}", flush=True)
    maple, flat = np.mean(found, axis=0)
    print(f"{kind}: leaf accuracy {maple:.4f} against {flat:.4f}, a gain of {maple - flat:+.4f}", flush=True)


def join(folder):
    tables = ("--val-table", MWPD / "dev.jsonl.gz", "--test-table", MWPD / "test.jsonl.gz")
    data, members = imported(folder / "all.h5", *tables), f"maple:input=text:backbone={ENCODER},sparse"
    sparse = made(folder / "sparse.h5", "train", data, "--method=sparse")
    stack = made(folder / "stack.h5", "train", data, "--method=stack", f"--set=members={members}")
    alone, joined = (graded(data, model)[1] for model in (sparse, stack))
    print(f"join: weighted F1 {joined:.4f} against {alone:.4f}, a gain of {joined - alone:+.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*HIDING, "join"])
    parser.add_argument("--test", choices=["test", "dev"], default="test", help="for few and coarse")
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        for part in options.parts:
            if part == "join":
                join(folder)
            else:
                scarce(part, folder, options.test, options.seeds.split(","))


if __name__ == "__main__":
    main()
