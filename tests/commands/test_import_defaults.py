"""With no flag, `hmlc import` makes no feature of what gives the labels away, and no negative of silence."""

import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

import hmlc_cli
from hmlc_cli.errors import HmlcError
from hmlc_cli.images.rows import image_source
from tests.reading.samples import save

ROWS = 60
RANDOM = np.random.default_rng(0)


def feature_names(data):
    return data.read_strings("feature_names")


def with_column(folder, heading, cells):
    rows = [f"r{row},{row * 7 % 11}.5,{cell},{'ab'[row * 2 // ROWS]}\n" for row, cell in enumerate(cells)]
    return save(folder, f"id,size,{heading},label\n" + "".join(rows))


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("case", RANDOM.integers(1, 9, ROWS)),
        ("user_id", RANDOM.integers(1, 900, ROWS)),
        ("user_id", RANDOM.integers(1, 900, ROWS) * 1.0),
        ("rising", np.sort(RANDOM.choice(9000, ROWS, replace=False))),
        ("falling", np.arange(ROWS)[::-1] // 2 * 3),
        ("in_runs", RANDOM.permutation(ROWS // 3).repeat(3)),
        ("coded_runs", [f"P-{number}" for number in RANDOM.permutation(ROWS // 3).repeat(3)]),
        ("shuffled", RANDOM.permutation(ROWS) + 17),
        ("long", RANDOM.integers(31_000_000, 31_900_000, ROWS)),
    ],
)
def test_a_numbering_is_no_feature_unless_it_is_named(tmp_path, heading, cells):
    path = with_column(tmp_path, heading, cells)
    assert feature_names(hmlc_cli.read(path)) == ["size"]
    assert feature_names(hmlc_cli.read(path, feature_columns=heading))[0].startswith(heading)


@pytest.mark.parametrize(
    "cells",
    [RANDOM.integers(18, 90, ROWS), RANDOM.integers(90_000, 900_000, ROWS), np.arange(ROWS) // 20 + 2020],
)
def test_whole_numbers_that_were_measured_are_features(tmp_path, cells):
    assert feature_names(hmlc_cli.read(with_column(tmp_path, "amount", cells))) == ["size", "amount"]


def test_a_few_test_rows_have_the_columns_that_the_training_rows_do(tmp_path):
    test = save(tmp_path, "id,size,rising,label\nt,1.5,70,a\n", "test.csv")
    assert feature_names(hmlc_cli.read(with_column(tmp_path, "rising", range(ROWS)), test_table=test)) == [
        "size"
    ]


@pytest.mark.parametrize(
    ("columns", "cells", "kept"),
    [
        ("cat,dog", ["1,0", "0,1", "1,0"], []),
        ("cat", ["1", "0", "1"], []),
        ("animal", ["cat", "dog", "cat"], []),
        ("labels", ["3", "4", "3"], []),
        ("dog", ["1", "1", "0"], ["dog"]),  # such as whether a text has that word
    ],
)
def test_labels_that_are_left_in_the_features_file_are_no_features(tmp_path, columns, cells, kept):
    labels = save(tmp_path, "id,labels\na,cat\nb,dog\nc,cat\n", "y.csv")
    rows = "".join(f"{name},1.5,{cell}\n" for name, cell in zip("abc", cells, strict=True))
    features = save(tmp_path, f"id,size,{columns}\n{rows}")
    assert feature_names(hmlc_cli.read(labels=labels, features=features)) == ["size", *kept]


def test_a_row_that_a_list_of_labels_lacks_is_unknown(tmp_path):
    files = {
        "labels": save(tmp_path, "a,cat\nb,dog\n", "y.csv"),
        "features": save(tmp_path, "a,1.5\nb,2\nc,3\n"),
    }
    assert hmlc_cli.read(**files).truth().tolist() == [[1, 0], [0, 1], [-1, -1]]
    assert hmlc_cli.read(**files, empty="negative").truth()[2].tolist() == [0, 0]


def test_two_spellings_in_one_row_are_two_classes(tmp_path):
    data = hmlc_cli.read(save(tmp_path, "id,labels\na,Co;CO\nb,Co;Iron\nc,iron\nd,iron\n"))
    assert (data.classes, data.truth().sum(axis=0).tolist()) == (["CO", "Co", "iron"], [1, 2, 3])


def test_a_sheet_of_ticks_must_say_what_its_empty_cells_mean(tmp_path):
    path = save(tmp_path, "id,cat,dog\na,1,\nb,,1\n")
    with pytest.raises(HmlcError, match="--absent negative or --absent unknown"):
        hmlc_cli.read(path)
    for absent, code in (("negative", 0), ("unknown", -1)):
        assert hmlc_cli.read(path, absent=absent).truth().tolist() == [[1, code], [code, 1]]


def test_an_accent_is_never_a_separator(tmp_path):
    names = ["Mu\u0308ller", "Mu\u0308nster", "Mu", "ller", "nster"]
    path = save(tmp_path, "id,label\n" + "".join(f"r{row},{name}\n" for row, name in enumerate(names)))
    assert hmlc_cli.read(path).classes == sorted(names)


def picture(shade):
    Image.new("RGB", (4, 4), (shade, 0, 0)).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def test_bytes_in_parquet_are_the_images(tmp_path):
    files = [picture(0), picture(200)]
    table = pa.table({"image": [{"bytes": file, "path": None} for file in files], "label": ["cat", "dog"]})
    parquet.write_table(table, tmp_path / "t.parquet")
    data = hmlc_cli.read(tmp_path / "t.parquet")
    assert (data.ids, data.classes, image_source(data).read(1)) == (["0", "1"], ["cat", "dog"], files[1])


def test_folders_within_folders_are_the_hierarchy(tmp_path):
    for shade, folder in enumerate(("cat/Bengal", "dog/beagle", "dog/pug")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / f"{shade}.png").write_bytes(picture(shade))
    pairs = hmlc_cli.read(images=tmp_path).hierarchy().pairs()
    assert sorted(pairs) == [("cat", "Bengal"), ("dog", "beagle"), ("dog", "pug")]


def test_new_records_keep_the_hierarchy_that_they_are_given(tmp_path):
    hierarchy = hmlc_cli.Hierarchy.from_pairs([("brass", "trumpets"), ("brass", "horns")])
    data = hmlc_cli.read(
        save(tmp_path, "id,title\nn,Trumpets for beginners\n"), text="title", hierarchy=hierarchy
    )
    assert sorted(data.classes) == ["brass", "horns", "trumpets"]


PMIDS = RANDOM.choice(22_000_000, 30, replace=False) + 17_000_000  # too long for float32


@pytest.mark.parametrize(
    ("labels", "features"),
    [
        ("pmid,cat|{0},{1}", "size,pmid|{1}.5,{0}"),
        ("pmid,cat|{0},{1}", "article,size|{0},{1}.5"),
        ("pmid,cat|{0},{1}", "|{0},{1}.5"),
        ("cat,pmid|{1},{0}", "pmid,size|{0},{1}.5"),
        ("sku,cat|x{0},{1}", "id,size,sku|r{2},{1}.5,x{0}"),
    ],
)
def test_rows_are_matched_by_id_wherever_a_file_keeps_it(tmp_path, labels, features):
    rows = [(pmid, int(row % 3 == 0), row) for row, pmid in enumerate(PMIDS)]

    def table(name, form, order):
        header, line = form.split("|")
        return save(tmp_path, "\n".join([header, *(line.format(*row) for row in order)]).strip(), name)

    data = hmlc_cli.read(labels=table("y.csv", labels, rows), features=table("x.csv", features, rows[::-1]))
    assert (data.features() == data.truth() + 0.5).all()


@pytest.mark.parametrize("cells", [("0", "1"), ("0.0", "1.0")])
def test_numbered_classes_are_the_same_in_every_file(tmp_path, cells):
    train = save(tmp_path, "id,label\na,0.0\nb,1.0\nc,2.0\nd,\n")
    test = save(tmp_path, "id,label\ne,{}\nf,{}\n".format(*cells), "test.csv")
    data = hmlc_cli.read(train, test_table=test)
    assert (data.classes, data.truth()[4:].tolist()) == (["0", "1", "2"], [[1, 0, 0], [0, 1, 0]])


def test_the_labels_in_another_coding_are_no_feature(tmp_path):
    path = save(tmp_path, "size,species,SpeciesCode\n1.5,cat,2\n2.5,dog,3\n3.5,cat,2\n")
    assert feature_names(hmlc_cli.read(path, label_columns="species")) == ["size"]
