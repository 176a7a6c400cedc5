import os

import h5py
import numpy as np
import pytest

from hmlc_cli import files, resources
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.mask import mask_labels
from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.instances import GraphSettings, build_graph
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy, Retired
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.workflows.solving import solve_file
from tests.data.samples import random_data


def by_hand(path, **parts):
    """A file written with h5py from the format's table alone."""
    with h5py.File(path, "w") as file:
        file.attrs.update(format=np.bytes_("hmlc"), format_version=1)
        for name, value in (
            {"ids": np.array([b"x", b"y", "é".encode()]), "classes": ["a", "b"]} | parts
        ).items():
            file[name] = value
    return path


def test_a_minimal_file_has_the_documented_defaults(tmp_path):
    with DataFile.open(by_hand(tmp_path / "a.h5", labels=np.eye(3, 2, dtype=bool))) as data:
        assert data.ids == ["x", "y", "é"] and data.labels().tolist() == [[1, 0], [0, 1], [0, 0]]
        assert not data.split().any() and not data.origin().any() and not data.derived().any()
        assert data.hierarchy().pairs() == []


def test_learners_see_neither_validation_nor_test_labels(tmp_path):
    with DataFile.open(by_hand(tmp_path / "a.h5", labels=np.ones((3, 2)), split=[0, 1, 2])) as data:
        assert data.training_labels()[:, 0].tolist() == [1, -1, -1]
        assert data.training_labels(refit=True)[:, 0].tolist() == [1, 1, -1]


@pytest.mark.parametrize(
    "parts, message",
    [
        ({"labels": np.zeros((4, 2))}, "/labels has shape 4 x 2, but there are 3 rows"),
        ({"features": np.zeros(3)}, "/features has shape 3,"),
        ({"ids": ["x", "x", "y"]}, "/ids repeats 'x'"),
        ({"classes": np.array([b"\xff", b"b"])}, "not UTF-8"),
        ({"labels": [[0, 1], [2, 0], [0, 0]]}, "holds 2 at row 'y', class 'a'"),
        ({"labels": [[0, 1], [0, 0.5], [0, 0]]}, "holds 0.5 at row 'y', class 'b'"),
        ({"labels": np.full((3, 2), np.nan)}, "holds nan"),
        ({"labels": np.full((3, 2), b"1")}, "must hold numbers"),
        ({"split": [0, 3, 0]}, "holds 3 at row 'y'"),
        ({"hierarchy/edges": [[0, 1], [1, 0]]}, "cycle: a > b > a"),
        ({"hierarchy/edges": [[0, 2]]}, "outside the 2 classes"),
    ],
)
def test_faults_are_named(tmp_path, parts, message):
    path = by_hand(tmp_path / "a.h5", **({"labels": np.zeros((3, 2))} | parts))
    with pytest.raises(HmlcError, match=message) as caught, DataFile.open(path) as data:
        data.training_labels()
        data.hierarchy()
    assert "a.h5" in str(caught.value)


def test_a_small_file_that_declares_an_enormous_array_is_refused(tmp_path):
    with h5py.File(by_hand(tmp_path / "a.h5"), "a") as file:
        file.create_dataset("features", (3, 10**13), "f4", chunks=(1, 1024))
    with DataFile.open(tmp_path / "a.h5") as data, pytest.raises(HmlcError, match=r"needs 120\.0 TB"):
        data.features()


def test_unknown_parts_pass_through_when_saving_over_the_source(tmp_path):
    path = by_hand(tmp_path / "a.h5", labels=np.zeros((3, 2)), **{"mine/notes": [1.5], "graph/mine": [7]})
    with h5py.File(path, "a") as file:
        file.attrs["grid"] = np.eye(2)
        file["mine"].attrs["author"] = "me"
        file["labels"].attrs["unit"] = "tags"
        file["graph/classes/indptr"] = [0, 0, 0]
        file["graph/classes"].attrs["shape"] = (2, 2)
        file["link"] = h5py.SoftLink("/mine")
    os.chmod(path, 0o640)
    with DataFile.open(path) as data:
        data.set_codes("labels", np.ones((3, 2)))
        data.save(path)
    with h5py.File(path) as file:
        assert file["link/notes"][0] == 1.5 and file["mine"].attrs["author"] == "me"
        assert list(file["graph"]) == ["mine"] and file["labels"].attrs["unit"] == "tags"
        assert (file.attrs["grid"] == np.eye(2)).all() and file["labels"].dtype == np.int8
    assert os.stat(path).st_mode & 0o777 == 0o640 and os.listdir(tmp_path) == ["a.h5"]


@pytest.mark.parametrize(
    "change, left",
    [
        (lambda data: data.set_features(np.ones((200, 2))), ["graph/classes"]),
        (lambda data: build_graph(data, GraphSettings(k=3)), ["graph/instances", "graph/classes"]),
        (lambda data: data.set_codes("labels", 1 - data.labels()), ["graph/instances"]),
        (lambda data: data.set_codes("split", np.arange(200) % 2), ["graph/instances"]),
        (lambda data: data.set_hierarchy(data.hierarchy(), data.derived()), ["graph/instances"]),
        (lambda data: data.set_scores(data.scores(), "x"), ["graph/instances", "graph/classes", "scores"]),
        (
            lambda data: data.set_codes("labels", data.labels()),
            ["graph/instances", "graph/classes", "scores", "solver"],
        ),
    ],
)
def test_a_change_drops_exactly_what_it_makes_stale(tmp_path, change, left):
    data = random_data()
    build_graph(data, GraphSettings())
    solve_file(data)
    data.save(tmp_path / "a.h5")
    with DataFile.open(tmp_path / "a.h5") as data:
        change(data)
        data.save(tmp_path / "b.h5")
    with h5py.File(tmp_path / "b.h5") as file:
        assert [
            path for path in ("graph/instances", "graph/classes", "scores", "solver") if path in file
        ] == left


def test_a_file_that_another_program_has_locked_is_read_and_replaced(tmp_path):
    import fcntl

    path = by_hand(tmp_path / "a.h5", labels=np.zeros((3, 2)))
    with open(path, "rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        before = path.read_bytes()
        with DataFile.open(path) as data:
            data.set_codes("labels", np.ones((3, 2)))
            data.save(path)
        assert held.read() == before != path.read_bytes()


def test_output_follows_a_symbolic_link_and_survives_a_spool_moving_to_disk(
    tmp_path, monkeypatch, capfdbinary
):
    (tmp_path / "link.h5").symlink_to("real.h5")
    random_data().save(tmp_path / "link.h5")
    assert (tmp_path / "link.h5").is_symlink()
    monkeypatch.setattr(files, "SPOOL_IN_MEMORY", 3000)
    random_data().save("-")
    assert capfdbinary.readouterr().out == (tmp_path / "real.h5").read_bytes()


@pytest.mark.parametrize(
    "line, file",
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/slurm/job", "memory/slurm/memory.limit_in_bytes"),
    ],
)
def test_a_limit_on_any_enclosing_cgroup_counts(tmp_path, line, file):
    (tmp_path / "membership").write_text(f"3:cpu:/other\n{line}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("12345\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert list(resources.cgroup_limits(tmp_path / "membership", tmp_path)) == [12345]


def test_the_default_thread_count(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "12")
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert resources.default_threads() == 12
    monkeypatch.delenv("SLURM_CPUS_PER_TASK")
    assert resources.default_threads() == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "")
    assert resources.default_threads() == 8


def test_a_change_to_the_labels_spares_a_truth_that_links_to_them(tmp_path):
    path = by_hand(tmp_path / "a.h5", labels=np.ones((3, 2)), truth=h5py.SoftLink("/labels"))
    with h5py.File(path, "a") as file:
        file["loop"], file["nowhere"] = h5py.SoftLink("/"), h5py.SoftLink("/gone")
    with DataFile.open(path) as data:
        mask_labels(data, 1)
        data.save(path)
    with h5py.File(path) as file:
        assert (file["labels"][()] == -1).all() and (file["truth"][()] == 1).all()
        assert file.get("nowhere", getlink=True).path == "/gone" and "ids" in file["loop"]


def test_a_root_attribute_that_is_removed_stays_so(tmp_path):
    with h5py.File(by_hand(tmp_path / "a.h5"), "a") as file:
        file.attrs["threshold"] = 0.5
    with DataFile.open(tmp_path / "a.h5") as data:
        del data.root_attrs["threshold"]
        assert "threshold" not in DataFile.from_bytes(data.to_bytes(), "saved").root_attrs


@pytest.mark.parametrize(
    "more", [{}, {"info": {"a": ClassInfo(aliases=("first",))}}, {"retired": {"c": Retired("gone")}}]
)
def test_a_stored_hierarchy_is_read_as_it_was(more):
    tree, data = Hierarchy(["a", "b"], [(0, 1)], name='x,"classes": y', **more), DataFile.create([], "ab")
    data.set_hierarchy(tree, np.zeros(2, bool))
    again = DataFile.from_bytes(data.to_bytes(), "saved").hierarchy()
    assert (again.pairs(), again.name) == (tree.pairs(), tree.name)
    assert (again.info, again.retired) == (tree.info, tree.retired)


def test_scores_too_many_to_hold_are_read_in_any_order(monkeypatch):
    monkeypatch.setattr("hmlc_cli.matrices.scores.HELD_CELLS", 0)
    monkeypatch.setattr("hmlc_cli.data.datafile.BLOCK_CELLS", 5)
    data = random_data()
    values = np.where(data.labels() == 1, np.arange(200, dtype=np.float32)[:, None], -np.inf)
    data.set_scores(ScoreMatrix(values).held_as(sparse=True), "made up")
    saved = DataFile.from_bytes(data.to_bytes(), "saved")
    for rows in ([], [150, 3, 4, 199, 3], range(200)):
        np.testing.assert_array_equal(saved.score_matrix()[np.array(rows, int)], values[list(rows)])


@pytest.mark.parametrize("path", ["/", "labels"])
@pytest.mark.parametrize("value", [np.float32(0.1), np.bytes_(b"caf\xe9"), np.array([[b"a"], [b"b"]])])
def test_a_users_attributes_keep_their_type_shape_and_bytes(tmp_path, path, value):
    source = by_hand(tmp_path / "a.h5", labels=np.zeros((3, 2)))
    with h5py.File(source, "a") as file:
        file[path].attrs.update(mine=value, latin=b"na\xefve")
    with DataFile.open(source) as data:
        data.set_codes("labels", np.ones((3, 2)))
        data.save(source)
    with h5py.File(source) as file:
        assert repr(file[path].attrs["mine"]) == repr(value) and file[path].attrs["latin"] == b"na\xefve"


def test_matlabs_cells_pass_through_without_being_opened(tmp_path):
    source = by_hand(tmp_path / "a.h5", **{f"#refs#/{number}": [number] for number in range(50)})
    before = h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET)
    with DataFile.open(source) as data:
        assert h5py.h5f.get_obj_count(types=h5py.h5f.OBJ_DATASET) - before < 10
        data.save(source)
    with h5py.File(source) as file:
        assert file["#refs#/49"][0] == 49


def test_a_class_with_a_blank_name_is_read_back():
    data = DataFile.create(["a"], ["above", " "])
    data.put_hierarchy(Hierarchy.from_pairs([("above", " ")]))
    assert DataFile.from_bytes(data.to_bytes(), "saved").vocabulary().pairs() == [("above", " ")]
