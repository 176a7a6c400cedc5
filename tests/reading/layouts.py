"""Random labels and scores with awkward names, written in every layout by code that shares none with hmlc."""

import csv
import io
import json
from dataclasses import dataclass

AWKWARD = ["id", "image", "#3", "total", "7", "12", "007", "1.2", "bare soil", "photo id", "label", "score"]
AWKWARD += [
    "class",
    "name",
    "train",
    "test",
    "fold",
    "index",
    "END",
    "a,b",
    "café",
    "GO:0001",
    "type 2",
    "no",
]
PLAIN = ["cat", "dog", "owl", "sea", "grass", "trees"]


@dataclass
class Case:
    role: str
    ids: list
    classes: list
    cells: list  # by row: {class: value}, of the cells that a list would give
    delimiter: str
    header: bool

    def whole(self, row):
        return [row.get(name, 0) for name in self.classes]


def random_case(random):
    rows, count = random.choice([2, 3, 4, 6, 25]), random.randint(2, 5)
    classes = random.sample(PLAIN + AWKWARD * random.randint(0, 1), count)
    pattern = random.choice(["img{}.jpg", "P{}", "{}", "{}", "row {}", "#{}", "{:03}"])
    start = random.choice([0, 1, 101])
    ids = [pattern.format(start + row) for row in range(rows)]
    for name in random.sample(AWKWARD, random.choice([0, 0, 1, 2])):
        if name not in ids:
            ids[random.randrange(rows)] = name
    ids = [name + "s" * (name == "id" and "label" in classes) for name in ids]  # "id,label" again is a header
    role = random.choice(["labels", "scores"])
    cells = [
        {
            name: 1 if role == "labels" else random.randint(1, 999) / 1000
            for name in random.sample(classes, random.randint(row == 1 or random.random() < 0.7, count))
        }
        for row in range(rows)
    ]
    return Case(role, ids, classes, cells, random.choice(",\t"), random.random() < 0.6)


def _table(case, header, rows, **flags):
    text = io.StringIO()
    csv.writer(text, delimiter=case.delimiter).writerows([header] * case.header + rows)
    return text.getvalue(), {"header": case.header, "delimiter": case.delimiter, "id_column": "1"} | flags


def _per_row(case, cell, **flags):
    rows = [[name, cell(row)] for name, row in zip(case.ids, case.cells, strict=True)]
    return _table(case, ["id", "labels" if case.role == "labels" else "predictions"], rows, **flags)


def _records(case, content):
    records = [{"id": name, case.role: content(row)} for name, row in zip(case.ids, case.cells, strict=True)]
    return "".join(json.dumps(record) + "\n" for record in records), {}


def wide(case):
    rows = [[name, *case.whole(row)] for name, row in zip(case.ids, case.cells, strict=True)]
    return _table(case, ["id", *case.classes], rows, layout="wide")


def wide_without_ids(case):
    return _table(
        case, case.classes, [case.whole(row) for row in case.cells], layout="wide", id_column="none"
    )


def vectors(case):
    return _per_row(case, lambda row: str(case.whole(row)), layout="wide")


def long(case):
    rows = [[name, *pair] for name, row in zip(case.ids, case.cells, strict=True) for pair in row.items()]
    return _table(case, ["id", "class", "label" if case.role == "labels" else "score"], rows, layout="long")


def joined(case):
    return _per_row(case, ";".join, layout="list", separator=";")


def printed_list(case):
    return _per_row(case, lambda row: str(list(row)), layout="list")


def ragged(case):
    rows = [[name, *row] for name, row in zip(case.ids, case.cells, strict=True)]
    return _table(case, ["id", "labels"], rows, layout="list", separator="none")


def line_per_label(case):
    rows = [[name, label] for name, row in zip(case.ids, case.cells, strict=True) for label in row]
    return _table(case, ["id", "label"], rows, layout="list", separator="none")


def pairs(case):
    return _per_row(
        case, lambda row: " ".join(f"{name}:{value}" for name, value in row.items()), layout="pairs"
    )


def printed_mapping(case):
    return _per_row(case, str, layout="pairs")


def json_lists(case):
    return _records(case, list)


def json_mappings(case):
    return _records(case, dict)


EITHER = [wide, wide_without_ids, vectors, long, printed_mapping, json_mappings]
LAYOUTS = {
    "labels": [*EITHER, joined, printed_list, ragged, line_per_label, json_lists],
    "scores": [*EITHER, pairs],
}


def expected(case, layout):
    """The ids, and each row's cells that are not 0, under the names that the layout can carry."""
    is_unnamed = layout is vectors or (layout in (wide, wide_without_ids) and not case.header)
    cells = [
        {case.classes.index(name) if is_unnamed else name: value for name, value in row.items()}
        for row in case.cells
    ]
    if layout in (long, line_per_label):
        return [name for name, row in zip(case.ids, cells, strict=True) if row], list(filter(None, cells))
    return None if layout is wide_without_ids else case.ids, cells


def is_another_table_too(case, layout):
    """Whether the text is also an ordinary table of other content, which no reader could tell from it."""
    if (
        layout is wide_without_ids
    ):  # numbers as the header, or a first column that is called id and may be one
        return case.header and (
            {*case.classes} <= {"7", "12", "1.2", "no"}
            or (len(case.ids) == 2 and {*case.classes} & {"id", "photo id"})
        )
    if all(name == "no" for row in case.cells for name in row):  # a column of negative labels
        return True
    if case.header or layout in (json_lists, json_mappings):
        return False
    headings = {"id", "image", "photo id", "name", "index", "class", "label", "score"}
    if layout is wide and case.ids[0] in headings:  # over classes that pandas numbered
        return case.whole(case.cells[0]) == [0, 1]
    if layout is wide:  # ids that could be values
        return all(name.isdigit() or name in ("1.2", "no") for name in case.ids) and (
            len(case.ids) == 2 or {*case.ids} & {"1.2", "no"}
        )
    top = [case.ids[0], *case.cells[0]]
    below = {name for row in case.cells[1:] for name in row}
    heads_codes = all(
        name.replace(" ", "").replace(",", "").isalpha() and name not in below for name in top
    )  # "gene,function"
    return layout in (joined, ragged, line_per_label) and (
        heads_codes
        or not set(case.classes).isdisjoint([*case.ids, "no"])  # a list without ids, or a long table
        or case.ids[0] in headings
        or (len(case.cells[0]) == 1 and {*case.cells[0]} <= headings)
    )
