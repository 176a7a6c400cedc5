import json
from pathlib import Path

import pytest
from sklearn.metrics import average_precision_score

from hmlc_cli.data.datafile import DataFile

DOCUMENT = {
    "info": {},
    "images": [{"id": n, "file_name": f"{name}.jpg"} for n, name in ((7, "a"), (3, "b"), (9, "c"))],
    "annotations": [
        {"id": i, "image_id": image, "category_id": category, "bbox": [0, 0, 1, 1]}
        for i, (image, category) in enumerate([(7, 1), (7, 18), (7, 18), (3, 17)])
    ],
    "categories": [
        {"id": 1, "name": "person", "supercategory": "person"},
        {"id": 17, "name": "cat", "supercategory": "animal"},
        {"id": 18, "name": "dog", "supercategory": "animal"},
    ],
}
DETECTIONS = [
    {"image_id": image, "category_id": category, "bbox": [0, 0, 1, 1], "score": score}
    for image, category, score in [
        (7, 18, 0.2),
        (7, 18, 0.9),
        (7, 18, 0.1),
        (3, 18, 0.6),
        (3, 17, 0.5),
        (7, 1, 0.7),
    ]
]


def save(document=DOCUMENT, detections=DETECTIONS, indent=None):
    Path("instances.json").write_text(json.dumps(document, indent=indent))
    Path("results.json").write_text(json.dumps(detections, indent=indent))


def imported(hmlc, *flags):
    hmlc("import", "--labels", "instances.json", *flags, "-o", "data.h5")
    with DataFile.open("data.h5") as data:
        return data.ids, data.classes, data.truth().tolist(), data.hierarchy().pairs()


@pytest.mark.parametrize("indent", [None, 2])
def test_annotations_are_labels_under_their_supercategories(hmlc, indent):
    save(indent=indent)
    assert imported(hmlc) == (
        ["a.jpg", "b.jpg", "c.jpg"],
        ["person", "cat", "dog", "animal"],
        [[1, 0, 1, 1], [0, 1, 0, 1], [0, 0, 0, 0]],
        [("animal", "cat"), ("animal", "dog")],
    )


@pytest.mark.parametrize("route", ["direct", "imported together", "imported by number"])
def test_detections_score_their_best_box(hmlc, route):
    save(indent=1)
    arguments = ["results.json", "--truth", "instances.json"]
    if route == "imported together":
        imported(hmlc, "--scores", "results.json")
        arguments = ["data.h5"]
    elif route == "imported by number":
        imported(hmlc, "--id-column", "id")
        arguments = ["results.json", "--truth", "data.h5", "--missing", "lowest"]
    result = json.loads(hmlc("score", *arguments, "--format", "json").stdout)
    expected = average_precision_score([1, 0, 1, 0, 1, 0, 0, 0, 0], [0.7, 0, 0.9, 0, 0.5, 0.6, 0, 0, 0])
    assert result["leaf"]["auprc"] == pytest.approx(expected)


def test_positions_in_place_of_category_ids_are_refused(hmlc):
    save(detections=[item | {"category_id": 0} for item in DETECTIONS])
    assert "category_id '0'" in hmlc("score", "results.json", "--truth", "instances.json", status=1).stderr


def test_a_supercategory_declared_as_a_category_follows_its_children(hmlc):
    parent = {"id": 0, "name": "animal", "supercategory": "none"}
    save(DOCUMENT | {"categories": [parent, *DOCUMENT["categories"]]})
    _, classes, truth, _ = imported(hmlc)
    assert (classes, truth[1]) == (["person", "cat", "dog", "animal"], [0, 1, 0, 1])


def test_lvis_leaves_unchecked_categories_unknown(hmlc):
    save(DOCUMENT | {"images": [image | {"neg_category_ids": [1]} for image in DOCUMENT["images"]]})
    assert imported(hmlc)[2][1] == [0, 1, -1, 1]


def test_an_annotation_of_an_undeclared_image_is_refused(hmlc):
    save(DOCUMENT | {"images": DOCUMENT["images"][:1]})
    assert "image_id 3" in hmlc("import", "--labels", "instances.json", "-o", "data.h5", status=1).stderr
