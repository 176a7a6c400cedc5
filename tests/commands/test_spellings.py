"""One problem, in any layout and any spelling of its classes, gives every command one result."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest

import hmlc_cli
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.workflows.other_scores import Scores
from hmlc_cli.workflows.prior import read_prior

LEAVES = [("bare soil", "Boden", "dirt"), ("tall grass", "Gräser", "lawn"), ("open sea", "Meer", "ocean")]
LEAVES += [("fresh water", "Süßwasser", "lake")]
URI, IDS = "http://example.org/", [f"r{row}" for row in range(12)]
KEYS = [f"{URI}{name}" for name in ("c0", "c1", "c2", "c3", "land", "wet")]
VOCABULARY = f"""\
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <{URI}> .
@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix dct: <http://purl.org/dc/terms/> .
:land skos:prefLabel "land"@en; skos:narrower :c0, :c1 .
:wet skos:prefLabel "wet"@en; skos:narrower :c2, :c3 .
""" + "".join(
    f':c{i} skos:prefLabel "{label}"@en, "{german}"@de; skos:altLabel "{alias}"@en; skos:notation "N{i}" .\n'
    f":old{i} owl:deprecated true; dct:isReplacedBy :c{i} .\n"
    for i, (label, german, alias) in enumerate(LEAVES)
)


def spellings(i):
    label = LEAVES[i][0]
    loose = [label.upper(), label.replace(" ", "_"), label.title().replace(" ", "-")]
    return [*LEAVES[i], *loose, KEYS[i], f"<{KEYS[i]}>", f"N{i}", f"{URI}old{i}"]


def write(stem, values, chance):
    """The labels or scores in a random layout, order and spelling; with no `chance`, the plainest."""
    names = [chance.choice(spellings(i)) if chance else LEAVES[i][0] for i in range(len(LEAVES))]
    order = chance.sample(range(len(names)), len(names)) if chance else range(len(names))
    layout, is_scores = (
        chance.choice(["wide", "long", "list", "json"]) if chance else "wide",
        values.dtype.kind == "f",
    )
    cells = [{names[i]: row[i] for i in order if row[i]} for row in values.tolist()]
    if layout == "json":
        key = "scores" if is_scores else "labels"
        lines = [
            {"id": name, key: row if is_scores else list(row)} for name, row in zip(IDS, cells, strict=True)
        ]
        Path(f"{stem}.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return f"{stem}.jsonl"
    rows = list(zip(IDS, cells, strict=True))
    if layout == "wide":
        table = [
            ["id", *(names[i] for i in order)],
            *([name, *(row.get(names[i], 0) for i in order)] for name, row in rows),
        ]
    elif is_scores:
        table = [["id", "class", "score"], *([name, *cell] for name, row in rows for cell in row.items())]
    elif layout == "long":
        table = [["id", "class"], *([name, label] for name, row in rows for label in row)]
    else:
        table = [["id", "labels"], *([name, ";".join(row)] for name, row in rows)]
    with open(f"{stem}.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(table)
    return f"{stem}.csv"


def by_key(path, read):
    with DataFile.open(path) as data:
        assert sorted(data.class_keys()) == KEYS and not any("old" in name for name in data.classes)
        return np.asarray(read(data))[:, np.argsort(data.class_keys())]


def results(hmlc, labels, scores, chance):
    def imported(name, *flags):
        hmlc(
            "import",
            "--features",
            "x.csv",
            "--labels",
            write(name, labels, chance),
            *flags,
            "-o",
            f"{name}.h5",
        )
        return f"{name}.h5"

    def graded(*arguments):
        report = json.loads(hmlc("score", *arguments, "--metrics", "ap,auprc", "--format", "json").stdout)
        return [report[part][metric] for part in ("all", "leaf") for metric in ("ap", "auprc")]

    tree = ("--hierarchy", "v.ttl")
    first, second, bare = imported("a", *tree), imported("b", *tree), imported("c")
    found = {"import": by_key(first, DataFile.truth)}
    found["import --scores"] = by_key(
        imported("d", *tree, "--scores", write("s", scores, chance)), DataFile.scores
    )
    found["score"] = graded(write("s", scores, chance), "--truth", write("t", labels, chance), *tree)
    found["score by a data file"] = graded(write("s", scores, chance), "--truth", first)
    found["score of a data file"] = graded("d.h5", "--truth", second)
    for name, source in (("table", write("s", scores, chance)), ("data file", "d.h5")):
        found[f"audit and decide: {name}"] = by_key(
            first, lambda data, spec=source: Scores.read(spec, data).values
        )
        found[f"prior and teacher: {name}"] = by_key(
            first, lambda data, spec=source: read_prior(spec, data).values
        )

    hmlc("train", first, "--method", "frequency", "-o", "model.h5")
    for name, data in (("with", second), ("without", bare)):
        hmlc("predict", data, "--model", "model.h5", "-o", "p.h5")
        found[f"predict {name} the vocabulary"] = by_key("p.h5", DataFile.scores)
    hmlc("cohere", write("s", scores, chance), *tree, "-o", "coherent.h5")
    found["cohere"] = graded("coherent.h5", "--truth", first)
    for name in ("old", "new"):
        texts = ("--features", "t.tsv", "--text", "title", "--only-for", "features")
        hmlc("import", *texts, "--labels", write(name, labels, chance), *tree, "-o", f"{name}.h5")
    hmlc("train", "old.h5", "--method", "sparse", "-o", "old-model.h5")
    hmlc("train", "new.h5", "--init", "old-model.h5", "-o", "new-model.h5")
    hmlc("predict", "new.h5", "--model", "new-model.h5", "-o", "p.h5")
    found["train --init"] = by_key("p.h5", DataFile.scores)
    answers = [
        f"r{i},{chance.choice(spellings(i)) if chance else LEAVES[i][0]},{1 - labels[i, i]}\n"
        for i in range(4)
    ]
    Path("answers.csv").write_text("id,class,label\n" + "".join(answers), encoding="utf-8")
    hmlc("amend", first, "--answers", "answers.csv", "-o", "e.h5")
    found["amend"] = by_key("e.h5", DataFile.labels)
    hmlc("import", "--labels", write("more", np.roll(labels, 1, axis=0), chance), "-o", "more.h5")
    hmlc("update", first, "--add", "more.h5", "-o", "f.h5")
    found["update"] = by_key("f.h5", DataFile.labels)

    own, theirs = (
        [chance.choice(spellings(i)) if chance else LEAVES[i][0] for i in range(4)] for _ in range(2)
    )
    import pandas as pd

    report = hmlc_cli.score(pd.DataFrame(scores, IDS, own), pd.DataFrame(labels, IDS, theirs), "v.ttl")
    found["Python"] = [report["all"]["ap"], report["leaf"]["auprc"]]
    return found


@pytest.mark.parametrize("seed", [0])
def test_spelling_and_layout_change_no_result(hmlc, seed):
    numbers = np.random.default_rng(seed)
    labels = (numbers.random((len(IDS), 4)) < 0.3) | np.eye(4, dtype=bool)[np.arange(len(IDS)) % 4]
    labels, scores = labels.astype(int), numbers.permutation(np.arange(1, 49)).reshape(-1, 4) / 50
    Path("v.ttl").write_text(VOCABULARY, encoding="utf-8")
    Path("x.csv").write_text("id,size\n" + "".join(f"{name},{numbers.random()}\n" for name in IDS))
    titles = [" ".join(LEAVES[i][2] for i in np.flatnonzero(row)) + f" no{n}" for n, row in enumerate(labels)]
    Path("t.tsv").write_text(
        "id\ttitle\n" + "".join(f"{name}\t{title}\n" for name, title in zip(IDS, titles, strict=True))
    )
    wanted = results(hmlc, labels, scores, None)
    np.testing.assert_array_equal(wanted["import"], np.c_[labels, labels.reshape(-1, 2, 2).max(axis=2)])
    for name, found in results(hmlc, labels, scores, random.Random(seed)).items():
        within = 1e-3 if name == "train --init" else 1e-6  # its solver stops by the order of the classes
        np.testing.assert_allclose(found, wanted[name], atol=within, err_msg=name)
