from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from hmlc_cli.data.datafile import DataFile
from tests.support import shell

LABELS = "id,cat,dog\na,1,0\nb,0,1\nc,?,1\n"
FEATURES = "id,x,y\nc,5,6\nA,1,2\nb,3,4\n"
TREE = "animal: [cat, dog]\n"


@pytest.fixture
def run(hmlc):
    """Write the keyword arguments to files of those names, import, and open the result."""

    def call(*arguments, status=0, **files):
        for name, content in files.items():
            if isinstance(content, str):
                Path(name).write_text(content)
            else:
                with open(name, "wb") as stream:
                    np.save(stream, content)
        result = hmlc("import", *arguments, "-o", "out.h5", status=status)
        if status:
            assert not Path("out.h5").exists()
            return result.stderr
        data = DataFile.open("out.h5")
        data.notes = result.stderr
        return data

    return call


def test_rows_are_matched_by_id(run):
    data = run("--labels", "y", "--features", "x", y=LABELS, x=FEATURES + "d,7,8\n")
    assert data.ids == ["c", "A", "b", "d"]
    assert data.labels().tolist() == data.truth().tolist() == [[-1, 1], [1, 0], [0, 1], [-1, -1]]
    assert data.features().tolist() == [[5, 6], [1, 2], [3, 4], [7, 8]]
    assert data.read_strings("feature_names") == ["x", "y"]
    assert "y lacks 1 row of x" in data.notes


def test_the_file_has_the_documented_types(run):
    run("--labels", "y", "--features", "x", "--test-ids", "t", y=LABELS, x=FEATURES, t="b\n")
    with h5py.File("out.h5") as file:
        types = {name: file[name].dtype for name in ("labels", "truth", "split", "features")}
        assert types == {"labels": np.int8, "truth": np.int8, "split": np.uint8, "features": np.float32}
        assert file["history"][0].decode().startswith("hmlc import --features x")


def test_whole_number_ids_are_not_taken_for_a_feature(run):
    data = run("--labels", "y", "--features", "x", y="5,1,0\n6,0,1\n7,1,1\n", x="7,0.7\n5,0.5\n6,0.25\n")
    assert (data.ids, data.shape("features")) == (["7", "5", "6"], (3, 1))
    assert data.labels().tolist() == [[1, 1], [1, 0], [0, 1]]


def test_test_labels_go_only_to_the_truth_derived_classes_included(run):
    data = run(
        "--labels", "y", "--test-labels", "t", "--hierarchy", "h", y=LABELS, t="id,Dog,cat\nd,1,0\n", h=TREE
    )
    assert (data.classes, data.split().tolist()) == (["cat", "dog", "animal"], [0, 0, 0, 2])
    assert (data.labels()[3].tolist(), data.truth()[3].tolist()) == ([-1, -1, -1], [0, 1, 1])
    assert data.derived().tolist() == [False, False, True]


def test_id_lists_assign_the_split(run):
    data = run("--labels", "y", "--val-ids", "v", "--test-ids", "t", y=LABELS, v="c\n", t="id,cat\nA,1\n")
    assert data.split().tolist() == [2, 0, 1]
    assert data.labels().tolist() == [[-1, -1], [0, 1], [-1, 1]]


def test_tables_share_their_nominal_values(run):
    train, test = "size,coat,cat\n1,dark,1\n2,dark,0\n3,?,0\n", "cat,coat,size\n1,light,4\n0,light,5\n"
    data = run("a", "--test-table", "b", "--label-columns", "cat", a=train, b=test)
    assert data.read_strings("feature_names") == ["size", "coat=dark", "coat=light"]
    np.testing.assert_equal(
        data.features(), [[1, 1, 0], [2, 1, 0], [3, np.nan, np.nan], [4, 0, 1], [5, 0, 1]]
    )


def test_one_file_as_both_features_and_labels_leaks_no_label(run):
    arguments = (
        "--features",
        "t",
        "--labels",
        "t",
        "--label-columns",
        "cat",
        "--ignore-columns",
        "age,other",
    )
    data = run(*arguments, t="size,age,cat\n1.5,7,1\n2.5,8,0\n")
    assert (data.read_strings("feature_names"), data.classes) == (["size"], ["cat"])


def test_libsvm_parts_share_their_columns(run):
    data = run("a", "--test-table", "b", a="10 1:1\n2 2:2\n", b="3 2:4 4:5\n")
    assert (data.classes, data.truth().tolist()) == (["2", "3", "10"], [[0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert data.features().toarray().tolist() == [[1, 0, 0, 0], [0, 2, 0, 0], [0, 4, 0, 5]]


def test_arrays_take_names_from_lists_and_labels_may_be_transposed(run):
    arguments = ("--features", "x", "--labels", "y", "--classes", "c", "--ids", "i")
    data = run(
        *arguments, x=np.ones((3, 4)), y=np.array([[1, 0, 0], [0, 1, 1]]), c="cat\ndog\n", i="p\nq\nr\n"
    )
    assert (data.ids, data.classes) == (["p", "q", "r"], ["cat", "dog"])
    assert data.labels().tolist() == [[1, 0], [0, 1], [0, 1]]


def test_classes_choose_and_order_the_columns(run):
    data = run(
        "--labels",
        "y",
        "--classes",
        "c",
        "--zeros",
        "unknown",
        y="a,cat\nb,dog\nb,eel\n",
        c="dog\nfox\ncat\n",
    )
    assert data.labels().tolist() == [[-1, -1, 1], [1, -1, -1]]
    assert "1 class that --classes lacks: 'eel'; left them out" in data.notes


def test_scores_are_aligned_and_parents_take_the_maximum(run):
    data = run(
        "--labels", "y", "--scores", "s", "--hierarchy", "h", y=LABELS, h=TREE, s="id,dog,cat\nc,1,2\na,4,3\n"
    )
    np.testing.assert_equal(data.scores(), [[3, 4, 4], [np.nan] * 3, [2, 1, 2]])


def test_unnamed_scores_may_cover_just_the_test_rows(run):
    data = run(
        "--labels", "y", "--test-ids", "t", "--scores", "s", y=LABELS, t="b\n", s=np.array([[0.25, 0.5]])
    )
    np.testing.assert_equal(data.scores(), [[np.nan] * 2, [0.25, 0.5], [np.nan] * 2])


@pytest.mark.parametrize("low", [0.25, -3])
def test_absent_pairs_rank_last(run, low):
    scores = run("--scores", "s", s=f"a,cat,0.5\nb,dog,{low}\n").scores()
    assert scores[0, 1] == scores[1, 0] < scores[1, 1] == low


def test_a_class_that_is_only_predicted_is_negative(run):
    data = run("--labels", "y", "--scores", "s", y="a,cat\nb,cat\n", s="a,cat,0.5\nb,dog,0.9\n")
    assert (data.classes, data.truth().tolist()) == (["cat", "dog"], [[1, 0], [1, 0]])


@pytest.fixture
def photos(tmp_path):
    for name in ("cat/a.png", "dog/b.jpg", "dog/c.png"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), "red").save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_images_are_found_by_id_and_packed(run, photos):
    data = run("--images", "photos", "--labels", "y", "--pack", y=LABELS)
    assert data.read_strings("images") == ["cat/a.png", "dog/b.jpg", "dog/c.png"]
    assert data.attrs("images")["root"] == str(photos.resolve())
    start, end = data.read("image_data/offsets")[1:3]
    assert data.read("image_data/bytes")[start:end].tobytes() == (photos / "dog/b.jpg").read_bytes()


def test_one_folder_per_class(run, photos):
    data = run("--images", photos, "--test-ids", "t", t="b\n")
    assert (data.classes, data.truth().tolist()) == (["cat", "dog"], [[1, 0], [0, 1], [0, 1]])
    assert data.split().tolist() == [0, 2, 0]


def test_bands_are_checked_and_stored(run, photos):
    tifffile.imwrite(
        photos / "d.tif", np.full((5, 8, 8), 200, np.uint8), photometric="minisblack", planarconfig="separate"
    )
    arguments = ("--images", photos, "--labels", "y", "--bands")
    assert "d.tif" in run(*arguments, "9,3,2", y="id,cat\nd,1\n", status=1)
    assert list(run(*arguments, "4,3,2").attrs("images")["bands"]) == [4, 3, 2]


def test_every_unreadable_image_is_listed(run, photos):
    for name in ("cat/a.png", "dog/c.png"):
        (photos / name).write_bytes(b"broken")
    message = run("--images", photos, status=1)
    assert "cat/a.png" in message and "dog/c.png" in message


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        ("--features x", {"x": np.ones((4, 2))}, "x has 4 rows, but y has 3"),
        ("--features x", {"x": np.ones((3, 3))}, "--orientation"),
        ("--features x", {"x": "id,x\na,1\nb,2\n"}, "x lacks 1 row of y: 'c'"),
        ("--test-labels t", {"t": "id,cat,dog\nb,1,0\n"}, "y and t share 1 id: 'b'"),
        ("--test-labels t", {"t": "id,eel,fox\nd,1,0\n"}, "t has the classes 'eel', 'fox', and none of"),
        ("--features x --test-labels t", {"x": FEATURES, "t": "d,1,0\n"}, "t has no features"),
        (
            "--features x --test-features t",
            {"x": FEATURES, "t": "id,x\nd,1\n"},
            "t lacks 1 column of the training rows: 'y'",
        ),
        ("--test-ids t", {"t": "a\nz\n"}, "t lists 1 id that the data lacks: 'z'"),
        ("--test-ids t --val-ids t", {"t": "a\n"}, "'a' would be both validation and test"),
        ("--classes c", {"c": "cat\ndgo\n"}, "y lacks 1 class of --classes: 'dgo'"),
        ("--scores s", {"s": "id,cat\na,0.5\n"}, "s lacks 1 class of the imported data: 'dog'"),
        ("--hierarchy h", {"h": "animal: [cat, dogs]\n"}, "--rename dog=dogs"),
    ],
)
def test_files_that_disagree(run, arguments, files, message):
    assert message in run("--labels", "y", *arguments.split(), y=LABELS, status=1, **files)


@pytest.mark.parametrize(
    "arguments",
    ["--labels - --features -", "t --labels y", "--labels y --pack"],
)
def test_wrong_usage(run, arguments):
    assert run(*arguments.split(), status=2).count("\n") == 1


def test_stdin(tmp_path):
    shell(f"printf '{LABELS}' | gzip | hmlc import > out.h5", tmp_path)
    assert DataFile.open(tmp_path / "out.h5").labels().tolist() == [[1, 0], [0, 1], [-1, 1]]
    assert "the previous command wrote nothing" in shell("true | hmlc import", tmp_path, check=False).stderr


@pytest.mark.parametrize("flag", ["--classes", "--hierarchy", "--ids"])
def test_stdin_is_not_both_the_table_and_another_input(hmlc, flag):
    assert "only one input can be stdin" in hmlc("import", flag, "-", "-o", "out.h5", status=2).stderr
