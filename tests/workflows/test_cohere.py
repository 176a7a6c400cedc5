from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.hierarchy.test_projection import solve_qp
from tests.workflows.scoring.files import (
    CLASSES,
    HIERARCHY,
    make_case,
    result_of,
    write_data,
    write_edges,
    write_wide,
)


def scores_in(path):
    with h5py.File(path) as file:
        return dict(zip(file["classes"].asstr()[()], file["scores"][()].T, strict=True))


def matrix_in(path):
    return np.array([scores_in(path)[name] for name in CLASSES]).T


def test_a_data_file_is_projected_and_keeps_the_rest(hmlc):
    case = make_case()
    case.scores[3] = np.nan
    write_data("d.h5", case, ["train"], labels=case.truth, **{"solver/trace": [1.0], "notes/mine": [7]})
    hmlc("cohere", "d.h5", "-o", "d.h5")
    expected = [row if np.isnan(row[0]) else solve_qp(row, HIERARCHY) for row in case.scores]
    assert matrix_in("d.h5") == pytest.approx(np.array(expected), abs=1e-5, nan_ok=True)
    with h5py.File("d.h5") as file:
        assert "notes/mine" in file and "solver" not in file
    assert "fitted" in hmlc("score", "d.h5", "--missing", "skip", status=1).stderr
    result = result_of(hmlc, "d.h5", "--missing", "skip", "--rows", "all")
    assert result["all"]["violations"] == result["all"]["ahl"] == 0


def test_maximum_on_a_table(hmlc):
    case = make_case()
    write_wide("p.csv", case.ids, CLASSES[::-1], case.scores[:, ::-1])
    hmlc("cohere", "p.csv", "--hierarchy", write_edges(), "--method", "max", "-o", "c.h5")
    expected = case.scores.copy()
    for parent, below in ((6, [0, 1, 6]), (7, [3, 4, 7]), (8, [0, 1, 2, 6, 8])):
        expected[:, parent] = case.scores[:, below].max(axis=1)
    assert np.array_equal(matrix_in("c.h5"), expected)


def test_attaching_a_hierarchy_keeps_the_scores_and_what_was_fitted(hmlc):
    case = make_case()
    write_data("d.h5", case, ["train"], hierarchy=None, labels=case.truth)
    assert "--hierarchy" in hmlc("cohere", "d.h5", "-o", "c.h5", status=2).stderr
    write_edges(pairs=[("heaven", "owl"), ("above", "heaven")])
    hmlc(
        "cohere",
        "d.h5",
        "--hierarchy",
        "edges.tsv",
        "--rename",
        "sky=heaven",
        "--method",
        "max",
        "-o",
        "c.h5",
    )
    assert np.array_equal(scores_in("c.h5")["above"], case.scores[:, [2, 5]].max(axis=1))
    assert "fitted" in hmlc("score", "c.h5", status=1).stderr


def test_a_parent_with_no_scores_has_no_say(hmlc):
    write_wide("p.csv", ["a", "b"], ["animal", "cat", "dog"], [[0.25, 0.75, 0.125], [1, 0.5, 0.25]])
    hmlc("cohere", "p.csv", "--hierarchy", write_edges(), "-o", "c.h5")
    found = {name: values.tolist() for name, values in scores_in("c.h5").items()}
    assert found == {"animal": [0.5, 1], "cat": [0.5, 0.5], "dog": [0.125, 0.25], "pet": [0.5, 0.5]}


def test_absent_pairs_count_as_zero_and_otherwise_stay_last(hmlc):
    Path("p.tsv").write_text("a\tcat\t0.5\nb\tpet\t0.75\nb\tdog\t0.25\n")
    hmlc("cohere", "p.tsv", "--hierarchy", write_edges(), "-o", "c.h5")
    found = {name: values.tolist() for name, values in scores_in("c.h5").items()}
    assert (found["cat"], found["pet"], found["dog"]) == ([0.25, -np.inf], [0.25, 0.75], [-np.inf, 0.25])


def test_an_array_needs_names(hmlc):
    np.save("p.npy", make_case().scores)
    arguments = ("cohere", "p.npy", "--hierarchy", write_edges(), "-o", "c.h5")
    assert "--classes" in hmlc(*arguments, status=1).stderr
    Path("names.txt").write_text("\n".join(CLASSES))
    hmlc(*arguments, "--classes", "names.txt")
    assert (scores_in("c.h5")["pet"] >= scores_in("c.h5")["cat"]).all()
