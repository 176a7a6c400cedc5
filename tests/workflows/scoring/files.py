"""A small problem, written in the forms that users have."""

import json
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from hmlc_cli.hierarchy.dag import Hierarchy

LEAVES = ["cat", "dog", "owl", "car", "bus", "sky"]
CLASSES = [*LEAVES, "pet", "vehicle", "animal"]
PAIRS = [
    ("pet", "cat"),
    ("pet", "dog"),
    ("animal", "pet"),
    ("animal", "owl"),
    ("vehicle", "car"),
    ("vehicle", "bus"),
]
HIERARCHY = Hierarchy.from_pairs(PAIRS, CLASSES)


@dataclass
class Case:
    ids: list
    truth: np.ndarray  # closed upward
    scores: np.ndarray


def make_case(n=30, seed=0):
    random = np.random.default_rng(seed)
    truth = np.zeros((n, len(CLASSES)), dtype=np.int8)
    truth[:, :6] = random.random((n, 6)) < 0.25
    truth[np.arange(n), random.integers(0, 6, n)] = 1
    truth = HIERARCHY.propagate_max(truth)
    scores = (random.integers(1, 40, truth.shape) + 20 * truth) / 64  # exact in any float type, with ties
    return Case([f"{i:03}" for i in range(n)], truth, scores)


def write_edges(path="edges.tsv", pairs=PAIRS):
    Path(path).write_text("parent\tchild\n" + "".join(f"{parent}\t{child}\n" for parent, child in pairs))
    return path


def write_wide(path, ids, classes, values):
    lines = [
        ["id", *classes],
        *([name, *row] for name, row in zip(ids, np.asarray(values).tolist(), strict=True)),
    ]
    Path(path).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def write_long(path, ids, classes, values, cells=None):
    cells = np.argwhere(np.ones(values.shape) if cells is None else cells)
    Path(path).write_text("".join(f"{ids[i]}\t{classes[j]}\t{values[i, j]}\n" for i, j in cells))
    return path


def write_lists(path, ids, classes, marks):
    lines = [
        f"{name},{';'.join(np.array(classes)[row == 1])}\n" for name, row in zip(ids, marks, strict=True)
    ]
    Path(path).write_text("id,labels\n" + "".join(lines))
    return path


def write_data(path, case, fitted=None, hierarchy=HIERARCHY, **arrays):
    """A data file made with h5py alone. `arrays` adds parts, or with None removes them."""
    parts = {"truth": case.truth, "scores": case.scores.astype(np.float32)} | arrays
    with h5py.File(path, "w") as file:
        file.attrs.update(format="hmlc", format_version=1)
        file["ids"], file["classes"] = case.ids, CLASSES
        if hierarchy is not None:
            file["hierarchy/edges"] = hierarchy.edges
        for name, values in parts.items():
            if values is not None:
                file[name] = values
        if fitted:
            file["scores"].attrs["fitted_splits"] = fitted
    return path


def result_of(hmlc, *arguments):
    return json.loads(hmlc("score", *arguments, "--format", "json").stdout)


def metrics_of(result):
    """Every value, flat, for `pytest.approx`."""
    groups = {"all": result["all"], "leaf": result["leaf"], **result["levels"]}
    return {(group, name): value for group, values in groups.items() for name, value in values.items()}
