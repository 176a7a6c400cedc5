"""Small files for the readers' tests, and a view of a result that ignores its order."""

import numpy as np


def save(folder, content, name="table.csv", encoding="utf-8"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def dense(matrix):
    return matrix.values.toarray() if hasattr(matrix.values, "toarray") else np.asarray(matrix.values)


def by_name(matrix):
    """{id: {class: value}}, with positions for missing names, and None for NaN or a score not listed."""
    ids, names = matrix.ids or range(matrix.shape[0]), matrix.names or range(matrix.shape[1])
    values = np.where(dense(matrix) == -np.inf, np.nan, dense(matrix)) if matrix.listed else dense(matrix)
    return {
        row_id: {name: None if value != value else value for name, value in zip(names, row, strict=True)}
        for row_id, row in zip(ids, values.tolist(), strict=True)
    }


def positives(matrix):
    return {
        row: {name for name, value in cells.items() if value == 1} for row, cells in by_name(matrix).items()
    }
