"""Networks: from tables of edges to scores."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hmlc_cli.data.datafile import DataFile
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.network import Network
from hmlc_cli.learners.training_set import TrainingSet

ROWS, LABELLED, GROUPS = 300, 150, 3
GROUP = np.arange(ROWS) % GROUPS


def edges(name, signal, seed):
    """Three edges from each row but the last, of which a share `signal` stay in its group."""
    random, first = np.random.default_rng(seed), np.arange(ROWS - 1).repeat(3)
    second = random.integers(ROWS - GROUPS, size=len(first))
    second += (random.random(len(first)) < signal) * (first % GROUPS - second % GROUPS)
    Path(name).write_text("".join(f"g{a}\tg{b}\n" for a, b in zip(first, second, strict=True)))


@pytest.fixture
def genes(hmlc):
    """Labels for half of the rows, a useful network and a useless one."""
    Path("h.yaml").write_text("upper: [c0, c1]\nc2:\n")
    Path("y.csv").write_text("id,labels\n" + "".join(f"g{row},c{GROUP[row]}\n" for row in range(LABELLED)))
    hmlc("import", "y.csv", "--hierarchy", "h.yaml", "-o", "y.h5")
    edges("good.tsv", 0.8, 0)
    edges("noise.tsv", 0, 1)
    hmlc("knn-graph", "y.h5", "--edges", "good.tsv", "--edges", "noise.tsv", "-o", "g.h5")


def accuracy(path):
    """Of the best leaf, in the rows that had no labels."""
    with DataFile.open(path) as data:
        numbers, leaves = np.array([int(name[1:]) for name in data.ids]), data.scores()[:, :GROUPS]
    return np.mean((leaves.argmax(axis=1) == GROUP[numbers])[numbers >= LABELLED])


def fitted(path):
    training = TrainingSet.of(DataFile.open(path), ["graph"])
    return Network().fit(training, Runtime()), training


@pytest.mark.usefixtures("genes")
def test_scores_are_the_frequencies_plus_weighted_powers_of_each_network():
    model, training = fitted("g.h5")
    labels = training.hierarchy.propagate_max(training.labels)
    frequencies = labels[:LABELLED].mean(axis=0)
    excess, expected = np.where(labels < 0, 0, labels - frequencies), frequencies
    for network, weights in zip(training.inputs.graph.networks.values(), model.weights, strict=True):
        scale = (network.toarray().sum(axis=1) + 1) ** -0.5
        step = scale[:, None] * network.toarray() * scale
        expected = expected + sum(
            w * np.linalg.matrix_power(step, n) @ excess for n, w in enumerate(weights, 1)
        )
    for rows in (np.arange(len(labels)), np.array([200, 7])):  # walks from the classes, and from the rows
        np.testing.assert_allclose(model.scores(rows), expected[rows].clip(0, 1), atol=1e-5)
    assert model.weights[1].sum() < 0.2 * model.weights[0].sum()


@pytest.mark.usefixtures("genes")
def test_held_out_scores_find_nothing_in_a_useless_network(hmlc):
    hmlc("knn-graph", "y.h5", "--edges", "noise.tsv", "-o", "n.h5")
    model, training = fitted("n.h5")
    truth = training.labels[model.held_out.rows, :GROUPS]
    assert roc_auc_score(truth.ravel(), model.held_out.scores[:, :GROUPS].ravel()) < 0.58


@pytest.mark.usefixtures("genes")
@pytest.mark.parametrize("inputs", ["", "features"])
def test_train_uses_the_networks_beside_any_other_input(hmlc, inputs):
    with DataFile.open("g.h5") as data:
        if inputs:
            data.set_features(np.random.default_rng(0).normal(size=(data.n_rows, 4)))
        data.save("in.h5")
    hmlc("train", "in.h5", *["--set=folds=2"] * bool(inputs), "-o", "m.h5")
    hmlc("predict", "in.h5", "--model", "m.h5", "-o", "p.h5")
    assert accuracy("p.h5") > 0.85


@pytest.mark.usefixtures("genes")
@pytest.mark.parametrize("flags", [[], ["--auto"]])
def test_solve_mlmg_keeps_the_networks_and_learns_its_prior_from_them(hmlc, flags):
    hmlc("solve-mlmg", "g.h5", *flags, "-o", "s.h5")
    assert accuracy("s.h5") > 0.85
    assert DataFile.open("s.h5").has("graph/instances/networks/1")


@pytest.mark.usefixtures("genes")
def test_cross_validate_and_audit_need_only_a_network(hmlc):
    hmlc("cross-validate", "g.h5", "-o", "c.h5")
    assert json.loads(hmlc("score", "c.h5", "--format", "json").stdout)["leaf"]["ap"] > 0.85
    Path("y.csv").write_text(Path("y.csv").read_text().replace("g9,c0", "g9,c2"))
    hmlc("import", "y.csv", "--hierarchy", "h.yaml", "-o", "y.h5")
    hmlc("knn-graph", "y.h5", "--edges", "good.tsv", "-o", "g.h5")
    assert "g9\t" in "\n".join(hmlc("audit", "g.h5", "--format", "tsv").stdout.splitlines()[:12])


@pytest.mark.usefixtures("genes")
def test_a_row_in_no_network_gets_the_frequencies(hmlc):
    hmlc("train", "g.h5", "--paths", "many", "-o", "m.h5")
    DataFile.create(["stranger"], ["c0", "c1", "c2", "upper"]).save("new.h5")
    hmlc("predict", "new.h5", "--model", "m.h5", "-o", "p.h5")
    np.testing.assert_allclose(DataFile.open("p.h5").scores(), np.array([[1, 1, 1, 2]]) / 3, atol=1e-6)


def test_each_column_of_scores_is_a_network_and_each_new_node_a_row(hmlc):
    Path("y.csv").write_text("id,labels\nA,kinase\nB,pump\n")
    Path("links.txt").write_text("protein1 protein2 fusion database\nA C 0 900\nC A 0 900\nB D 150 0\n")
    hmlc("import", "y.csv", "-o", "y.h5")
    hmlc("knn-graph", "y.h5", "--edges", "links.txt", "-o", "g.h5")
    training = TrainingSet.of(DataFile.open("g.h5"), ["graph"])
    assert (training.inputs.ids, training.labelled.tolist()) == (["A", "B", "C", "D"], [0, 1])
    networks = {name: network.todok().items() for name, network in training.inputs.graph.networks.items()}
    assert {name: dict(cells) for name, cells in networks.items()} == {
        "links.txt: fusion": {(1, 3): 150, (3, 1): 150},
        "links.txt: database": {(0, 2): 900, (2, 0): 900},
    }
    hmlc("solve-mlmg", "g.h5", "-o", "s.h5")
    assert DataFile.open("s.h5").scores().argmax(axis=1).tolist() == [0, 1, 0, 1]
    Path("links.txt").write_text("9606.P1 9606.P2\n")
    assert (
        "none of the ids" in hmlc("knn-graph", "y.h5", "--edges", "links.txt", "-o", "g.h5", status=1).stderr
    )


def test_a_row_with_no_id_is_not_the_node_that_has_its_number(hmlc):
    sizes = np.random.default_rng(0).random(60)
    Path("y.csv").write_text("id,size,labels\n" + "".join(f"{i},{x},c{i % 2}\n" for i, x in enumerate(sizes)))
    Path("links.tsv").write_text("".join(f"{i}\t{(i + 2) % 60}\n" for i in range(60)))
    hmlc("import", "y.csv", "-o", "y.h5")
    hmlc("knn-graph", "y.h5", "--edges", "links.tsv", "-o", "g.h5")
    hmlc("train", "g.h5", "--method", "stack", "--set", "members=network,kernel", "-o", "m.h5")
    Path("new.csv").write_text("size\n0.5\n0.5\n")
    hmlc("predict", "new.csv", "--model", "m.h5", "-o", "p.h5")
    np.testing.assert_allclose(*DataFile.open("p.h5").scores(), atol=1e-6)
