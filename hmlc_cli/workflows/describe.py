"""Telling what a file is, and summarising it in plain values."""

import os
from typing import Any

import numpy as np

from hmlc_cli.data.amendments import Amendments
from hmlc_cli.data.codes import HIDDEN, NEGATIVE, OVER_NEGATIVE, OVER_UNKNOWN, POSITIVE, SPLIT_NAMES, UNKNOWN
from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import SHAPES, DataFile
from hmlc_cli.data.labels import stored_matrices
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.summary import statistics
from hmlc_cli.matrices import LabelMatrix
from hmlc_cli.reading.opening import open_source

KNOWN_PATHS = {
    *(path.split("/")[0] for path in SHAPES),
    *("ids", "classes", "class_names", "class_keys", "retired_labels", "amendments"),
    *("feature_names", "feature_columns", "text_columns", "image_data", "tiles"),
    *("provenance", "solver", "history"),
}


def describe(spec: str, tree: bool = False) -> tuple[dict[str, Any], Hierarchy | None]:
    """A summary of a data file, a model, a shard or a hierarchy; and any hierarchy that is to be drawn."""
    source = open_source(spec) if spec == "-" or (os.path.exists(spec) and not os.path.isdir(spec)) else None
    if source is None or source.kind != "hdf5":
        # Imported here, so that summarising a data file starts quickly.
        from hmlc_cli.reading.vocabularies.load import load_hierarchy

        hierarchy = load_hierarchy(source or spec)
        about = {"format": "hmlc-hierarchy", "name": hierarchy.name, "source": hierarchy.source}
        return {k: v for k, v in about.items() if v} | statistics(hierarchy), hierarchy
    with Container.from_stream(source.plain_path.open("rb"), source.name) as file:
        if file.root_attrs["format"] != DataFile.FORMAT:
            return _summarize_container(file), None
    with DataFile.from_stream(source.plain_path.open("rb"), source.name) as data:
        return summarize_data(data), data.hierarchy() if tree else None


def shipped_hierarchies() -> dict[str, Hierarchy]:
    from hmlc_cli.reading.vocabularies.load import load_hierarchy, shipped_names

    return {name: load_hierarchy(name) for name in shipped_names()}


def summarize_data(data: DataFile) -> dict[str, Any]:
    summary: dict[str, Any] = _header(data) | {"rows": data.n_rows, "classes": data.n_classes}
    summary["split"] = dict(zip(SPLIT_NAMES, np.bincount(data.split(), minlength=3).tolist(), strict=True))
    for matrix in stored_matrices(data):
        summary[matrix] = _label_counts(data.label_matrix(matrix))
    if data.has("labels") and (data.has("origin") or data.derived().any()):
        summary["labels"] |= _origin_counts(data)
    if data.has("amendments"):
        log = Amendments.of(data)
        counts = (log.round.max(initial=0), log.answered.sum(), (log.was != log.now).sum())
        summary["amendments"] = dict(zip(("rounds", "answers", "changes"), map(int, counts), strict=True))
    if data.has("text"):
        summary["text"] = _scalars(data, "text")
    if data.has("class_names"):
        summary["class_names"] = len(set(data.classes).intersection(data.read_strings("class_names/classes")))
    if data.has("features"):
        layout = "sparse" if data.is_sparse("features") else "dense"
        width = data.shape("features")[1]
        summary["features"] = {"columns": width, "layout": layout} | _scalars(data, "features")
    if data.has("images"):
        summary["images"] = {"packed": data.has("image_data")} | _scalars(data, "images")
    if data.has("hierarchy"):
        summary["hierarchy"] = statistics(data.hierarchy()) | {"derived": int(data.derived().sum())}
    for key, path in (("instance_graph", "graph/instances"), ("class_graph", "graph/classes")):
        if data.has(f"{path}/data"):
            summary[key] = {"edges": data.shape(f"{path}/data")[0] // 2} | _scalars(data, path)
    summary |= {path: _scalars(data, path) for path in ("scores", "solver") if data.has(path)}
    for path in ("labels", "truth", "scores"):
        if data.has(f"{path}/data"):
            summary[path]["stored_cells"] = data.shape(f"{path}/data")[0]
    if other := sorted(set(data.children()) - KNOWN_PATHS):
        summary["other"] = other
    return summary | {"history": data.history()}


def _summarize_container(file: Container) -> dict[str, Any]:
    """A model or a shard: its attributes, its counts and the names of its parts."""
    summary, counted = _header(file) | _scalars(file, ""), {"rows": "ids", "classes": "classes"}
    summary |= {key: file.shape(path)[0] for key, path in counted.items() if file.has(path)}
    parts = [name for name in file.children() if name != "history"]
    summary |= {name: found for name in parts if name not in summary and (found := _scalars(file, name))}
    return summary | {"parts": parts, "history": file.read_strings("history") if file.has("history") else []}


def _header(file: Container) -> dict[str, Any]:
    return {key: file.root_attrs[key] for key in ("format", "format_version")}


def _scalars(file: Container, path: str) -> dict[str, Any]:
    """The attributes that are short, and fit JSON."""
    scalars = {}
    for key, value in (file.attrs(path) if path else file.root_attrs).items():
        value = value.tolist() if isinstance(value, np.ndarray) else value
        if key != "provenance" and isinstance(value, str | int | float | list) and len(str(value)) < 200:
            scalars[key] = None if isinstance(value, float) and not np.isfinite(value) else value
    return scalars


def _origin_counts(data: DataFile) -> dict[str, int]:
    origin = data.origin_matrix()
    inferred = sum((origin == code).count(axis=0) for code in (OVER_UNKNOWN, OVER_NEGATIVE))
    inferred = np.where(data.derived(), (data.label_matrix() != UNKNOWN).count(axis=0), inferred)
    return {"inferred": int(np.sum(inferred)), "hidden": int((origin == HIDDEN).count())}


def _label_counts(labels: LabelMatrix) -> dict[str, Any]:
    positive, negative, unknown = (int((labels == code).count()) for code in (POSITIVE, NEGATIVE, UNKNOWN))
    rows = int(np.count_nonzero(labels.labelled()))
    return {
        "positive": positive,
        "negative": negative,
        "unknown": unknown,
        "labelled_rows": rows,
        "positives_per_labelled_row": positive / rows if rows else None,
    }
