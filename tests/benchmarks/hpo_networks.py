"""Predicting the phenotypes of genes first annotated by 2025, from 2020's annotations and four networks.

    python tests/benchmarks/hpo_networks.py FOLDER [shuffled | solve-mlmg [FLAG...]]

FOLDER holds both releases and the networks. The grading shares no code with hmlc. Classes are the terms
under HP:0000118 in the 2025 ontology, and macro AUPRC is over those with at least 10 test genes.
"""

import gzip
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from hmlc_cli import DataFile

ROOT = "HP:0000118"


def lines(path):
    with gzip.open(path, "rt") as stream:
        return [line.split() for line in stream]


def annotations(folder):
    """For each release, each gene's terms with their ancestors."""
    parents, current = defaultdict(list), {}
    for key, value, *_ in filter(lambda words: len(words) > 1, lines(folder / "hp-2025.obo.gz")):
        if key == "id:":
            term = value
        elif key == "is_a:":
            parents[term].append(value)
        elif key in ("alt_id:", "replaced_by:"):
            current.update({value: term} if key == "alt_id:" else {term: value})
    closed = cache(lambda term: {term}.union(*map(closed, parents[term])))
    for year in (2020, 2025):
        genes = defaultdict(set)
        for gene, term in lines(folder / f"genes-{year}.tsv.gz")[1:]:
            terms = closed(term if parents[term] else current.get(term, term))
            if ROOT in terms and term != ROOT:
                genes[gene] |= terms - closed(ROOT)
        yield genes


def run(*arguments):
    process = subprocess.Popen(["hmlc", *map(str, arguments), "-q"])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    print(f"{arguments[0]:11} {usage.ru_utime + usage.ru_stime:6.1f} s CPU {usage.ru_maxrss / 1024:6.0f} MiB")


def grade(name, scores, truth):
    fmax = 0
    for threshold in np.arange(0.01, 1, 0.01):
        counts, hits = (scores >= threshold).sum(axis=1), ((scores >= threshold) & truth).sum(axis=1)
        if hits.any():
            precision, recall = (
                np.mean(hits[counts > 0] / counts[counts > 0]),
                np.mean(hits / truth.sum(axis=1)),
            )
            fmax = max(fmax, 2 * precision * recall / (precision + recall))
    common = truth.sum(axis=0) >= 10
    macro = average_precision_score(truth[:, common], scores[:, common])
    print(f"{name:11} Fmax {fmax:.4f}, macro AUPRC {macro:.4f} ({len(truth)} genes, {common.sum()} classes)")


def main(folder, *flags):
    folder = Path(folder).resolve()
    (old, new), networks = annotations(folder), sorted(folder.glob("network-*"))
    nodes = {gene for path in networks for edge in lines(path) for gene in edge[:2]}
    genes, terms = (
        sorted((new.keys() - old.keys()) & nodes),
        sorted(set().union(*old.values(), *new.values())),
    )
    truth = np.array([[term in new[gene] for term in terms] for gene in genes])
    counts = np.unique([term for gene in old.values() for term in gene], return_counts=True)
    shares = dict(zip(counts[0], counts[1] / len(old), strict=True))
    grade("frequency", np.tile([shares.get(term, 0) for term in terms], (len(genes), 1)), truth)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        if flags == ("shuffled",):
            edges, names = lines(networks[2]), sorted(nodes)
            other = dict(zip(names, np.random.default_rng(0).permutation(names), strict=True))
            networks.append(Path("shuffled.txt"))
            networks[-1].write_text("".join(f"{other[a]} {other[b]} {weight}\n" for a, b, weight in edges))
        run(
            "import", folder / "genes-2020.tsv.gz", "--hierarchy", folder / "hp-2025.obo.gz", "-o", "genes.h5"
        )
        run("knn-graph", "genes.h5", *(f"--edges={path}" for path in networks), "-o", "genes.h5")
        if flags[:1] == ("solve-mlmg",):
            run(*flags, "genes.h5", "-o", "scores.h5")
        else:
            run("train", "genes.h5", "-o", "model.h5")
            run("predict", "genes.h5", "--model", "model.h5", "-o", "scores.h5")
        with DataFile.open("scores.h5") as data:
            rows, columns = ({name: at for at, name in enumerate(axis)} for axis in (data.ids, data.classes))
            scores = data.score_matrix()[np.array([rows[gene] for gene in genes])]
            scores = scores.take_columns(np.array([columns.get(term, -1) for term in terms]), 0).dense()
    grade("hmlc", np.maximum(scores, 0), truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
