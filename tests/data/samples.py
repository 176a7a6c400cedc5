"""Small data files built in memory."""

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy

# `animal` is a column of the labels; `pet` and `thing` are derived.
CLASSES = ["cat", "dog", "deer", "animal", "rock"]
PAIRS = [
    ("thing", "animal"),
    ("thing", "pet"),
    ("animal", "cat"),
    ("animal", "dog"),
    ("animal", "deer"),
    ("pet", "cat"),
    ("pet", "dog"),
]


def data_with(labels, classes=CLASSES, pairs=PAIRS):
    data = DataFile.create([f"r{i}" for i in range(len(labels))], classes)
    data.set_codes("labels", np.array(labels))
    if pairs:
        attach_hierarchy(data, Hierarchy.from_pairs(pairs))
    return data


def random_data(seed=0, n=200):
    random = np.random.default_rng(seed)
    labels = random.random((n, 5)) < [0.3, 0.2, 0.05, 0.2, 0.5]
    data = data_with(labels.astype(np.int8))
    data.set_features(labels + 0.5 * random.normal(size=labels.shape))
    return data


def column(data, name, matrix="labels"):
    return data.read(matrix)[:, data.classes.index(name)].tolist()
