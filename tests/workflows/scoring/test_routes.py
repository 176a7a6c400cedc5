"""A detour through a data file changes no figure."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from tests.support import DATA, needs_data
from tests.workflows.scoring.files import (
    CLASSES,
    LEAVES,
    make_case,
    metrics_of,
    result_of,
    write_data,
    write_edges,
    write_long,
    write_wide,
)

ROWS = 12
NAMES = [f"c{letter}{letter}" for letter in "abcdefghijklmnopqrst"]
ONTOLOGY = Hierarchy.from_pairs([(NAMES[(i - 1) // 3], NAMES[i]) for i in range(1, len(NAMES))], NAMES)


def write_sparse_lists(seed):
    """Truth and predictions that each name classes which the other lacks, and leave some unnamed."""
    random, ids = np.random.default_rng(seed), [f"r{i}" for i in range(ROWS)]
    order = random.permutation(len(NAMES))
    lists = []
    for some in (order[:9], order[5:14]):
        cells = np.zeros((ROWS, len(NAMES)), dtype=bool)
        cells[np.arange(ROWS)[:, None], random.choice(some, (ROWS, 3))] = True
        lists.append(cells)
    Path("truth.tsv").write_text("".join(f"{ids[i]}\t{NAMES[j]}\n" for i, j in np.argwhere(lists[0])))
    write_long("pred.tsv", ids, NAMES, random.integers(-3, 9, lists[1].shape) / 8, lists[1])
    return write_edges(pairs=ONTOLOGY.pairs())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("convention", [(), ("--convention", "cafa")])
def test_lists_score_alike_from_data_files(hmlc, seed, convention):
    hierarchy = ("--hierarchy", write_sparse_lists(seed))
    hmlc("import", "--scores", "pred.tsv", *hierarchy, "-o", "pred.h5")
    hmlc("import", "--labels", "truth.tsv", *hierarchy, "--descendants", "negative", "-o", "truth.h5")

    def figures(predictions, truth, *more):
        return metrics_of(result_of(hmlc, predictions, "--truth", truth, *convention, "--metrics=all", *more))

    expected = pytest.approx(figures("pred.tsv", "truth.tsv", *hierarchy))
    for route in (("pred.h5", "truth.tsv"), ("pred.tsv", "truth.h5"), ("pred.h5", "truth.h5")):
        assert figures(*route) == expected, route
    if convention:  # which raises parents to their children's maximum by itself
        hmlc("cohere", "pred.tsv", *hierarchy, "--method", "max", "-o", "coherent.h5")
        assert figures("coherent.h5", "truth.tsv") == expected


def test_a_row_that_an_imported_list_lacks_is_still_missing(hmlc):
    Path("truth.csv").write_text("id,cat,dog\na,1,0\nb,0,1\n")
    Path("pred.csv").write_text("id,class,score\na,cat,0.9\n")
    hmlc("import", "--labels", "truth.csv", "--scores", "pred.csv", "-o", "both.h5")
    assert "--missing" in hmlc("score", "both.h5", "--truth", "truth.csv", status=1).stderr


@pytest.mark.parametrize("lowest", [0, -0.3])
def test_an_absent_pair_stays_below_every_listed_one(hmlc, lowest):
    Path("truth.csv").write_text("id,cat,dog\na,1,0\nb,0,1\n")
    Path("pred.csv").write_text(f"id,class,score\na,cat,0.9\nb,dog,{lowest}\n")
    hmlc("import", "--labels", "truth.csv", "--scores", "pred.csv", "-o", "both.h5")
    result = result_of(hmlc, "both.h5", "--metrics", "ap,auprc,precision_micro,recall_micro")["all"]
    assert result == {"ap": 1, "auprc": 1, "precision_micro": 1, "recall_micro": 0.5}


def test_derived_classes_that_a_file_leaves_unknown_follow_from_their_children(hmlc):
    case = make_case()
    derived = np.arange(len(CLASSES)) >= len(LEAVES)
    write_data("lazy.h5", case, truth=np.where(derived, -1, case.truth), **{"hierarchy/derived": derived})
    expected = metrics_of(result_of(hmlc, write_data("full.h5", case)))
    assert metrics_of(result_of(hmlc, "lazy.h5")) == pytest.approx(expected)


def test_hidden_cells_that_completion_filled_are_reported(hmlc):
    case = make_case()
    write_wide("t.csv", case.ids, CLASSES, case.truth)
    hmlc("import", "t.csv", "--hierarchy", write_edges(), "-o", "a.h5")
    hmlc("mask", "a.h5", "--missing", 0.4, "--among", "all", "-o", "a.h5")
    hmlc("complete-labels", "a.h5", "-o", "b.h5")
    with DataFile.open("a.h5") as masked, DataFile.open("b.h5") as filled:
        count = np.count_nonzero(masked.labels() != filled.labels())
    hmlc("baseline", "b.h5", "--method", "frequency", "-o", "b.h5")
    assert f"did not grade {count} hidden cells" in hmlc("score", "b.h5").stderr


@needs_data("hpo")
def test_the_phenotype_ontology_imports_and_scores(hmlc):
    annotations, ontology = DATA / "hpo" / "leafonly_HPO.txt", DATA / "hpo" / "hpo.obo"
    hmlc("import", "--labels", annotations, "--hierarchy", ontology, "-o", "truth.h5")
    parents = {}
    for stanza in ontology.read_text().split("[Term]")[1:]:
        parents[re.search(r"^id: (\S+)", stanza, re.M)[1]] = re.findall(r"^is_a: (\S+)", stanza, re.M)

    @cache
    def above(term):
        return frozenset([term]).union(*map(above, parents[term]))

    pairs = [line.split() for line in annotations.read_text().splitlines()]
    Path("half.tsv").write_text("".join(f"{gene}\t{term}\t0.9\n" for gene, term in pairs[::2]))
    predicted, true = (
        {(gene, t) for gene, term in some for t in above(term)} for some in (pairs[::2], pairs)
    )
    flags = ["--convention", "cafa", "--metrics", "precision_micro,recall_micro", "--no-baseline"]
    found = result_of(hmlc, "half.tsv", "--truth", "truth.h5", *flags)["all"]
    assert found == pytest.approx({"precision_micro": 1, "recall_micro": len(predicted) / len(true)})
