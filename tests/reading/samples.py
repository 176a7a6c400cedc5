"""Small files for the readers' tests, and a view of a result that ignores its order."""

import numpy as np


def save(folder, content, name="table.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def dense(matrix):
    return matrix.values if isinstance(matrix.values, np.ndarray) else matrix.values.toarray()


def by_name(matrix):
    """{id: {class: value}}, with positions for missing names and None for NaN."""
    ids, names = matrix.ids or range(matrix.shape[0]), matrix.names or range(matrix.shape[1])
    return {
        row_id: {name: None if value != value else value for name, value in zip(names, row, strict=True)}
        for row_id, row in zip(ids, dense(matrix).tolist(), strict=True)
    }


def positives(matrix):
    return {
        row: {name for name, value in cells.items() if value == 1} for row, cells in by_name(matrix).items()
    }
