"""Small made-up collections, whose features show their true labels."""

import csv

import numpy as np

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.closure import as_assigned
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.matrices import LabelMatrix

LEAVES = ["tiger", "lion", "dog", "oak", "rose", "fern", "car", "bus"]
PAIRS = [("animal", "cat"), ("cat", "tiger"), ("cat", "lion"), ("animal", "dog")]
PAIRS += [("plant", "oak"), ("plant", "rose"), ("plant", "fern")]


def true_tags(rows=300, seed=100):
    random = np.random.default_rng(seed)
    tags = random.random((rows, len(LEAVES))) < 0.15
    tags[np.arange(rows), random.integers(len(LEAVES), size=rows)] = True
    return tags


def features_of(tags, noise=0.15):
    return tags + np.random.default_rng(1).normal(0, noise, tags.shape)


def collection(path, labels, classes=LEAVES, pairs=PAIRS, sparse=False, split=None, features=None, text=None):
    data = DataFile.create([f"r{row}" for row in range(len(labels))], classes)
    labels = np.asarray(labels, np.int8)
    shown = labels if split is None else np.where(np.equal(split, 2)[:, None], np.int8(-1), labels)
    for name, values in (("labels", shown), ("truth", labels)):
        data.set_codes(name, LabelMatrix.of(values).held_as(sparse=sparse))
    if split is not None:
        data.set_codes("split", np.asarray(split))
    if features is not None:
        data.set_features(features)
    if text is not None:
        data.set_text(text)
    if pairs:
        attach_hierarchy(data, pairs if isinstance(pairs, Hierarchy) else Hierarchy.from_pairs(pairs))
    data.save(path)


def write_scores(path, scores, classes=LEAVES):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([["id", *classes], *([f"r{i}", *row] for i, row in enumerate(scores))])


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def labels_of(path, row, part="labels"):
    with DataFile.open(path) as data:
        return dict(zip(data.classes, getattr(data, part)()[row].tolist(), strict=True))


def assigned(path, row):
    with DataFile.open(path) as data:
        return {data.classes[column] for column in as_assigned(data, "labels")[[row]].positives().indices}
