"""Bringing a file of an earlier release up to the newest version, in memory, as it is opened.

No other module knows of versions. What they added:

2. Text, sparse labels and scores, and /provenance, in place of fitted rows and a digest of their labels.
3. Class keys, the meaning of columns, decision rules and checksums.
"""

import hashlib
import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.codes import TRAIN, UNKNOWN, VAL
from hmlc_cli.data.container import VERSION, Container
from hmlc_cli.data.records import store_record
from hmlc_cli.matrices.csr import new_csr

REMADE = {"lists", "centroids", "centroid_lists", "companions", "children", "counts", "seen", "sizes"}
AS_WRITTEN = {"variants": ""}  # their terms were made without folding any letter's forms


def upgrade(file: Container) -> None:
    """Each step takes a data file, a model or a shard, and leaves alone what is not its concern."""
    if file.root_attrs["format_version"] < VERSION:
        for step in (_classes, _inputs, _sparse_models, _stackers):
            step(file)


def fitted_rows(model: Container, data: Container) -> NDArray[np.bool_]:
    """Whether a model of version 1 was fitted on each row of a data file."""
    if not model.has("fitted"):
        raise model.error("provenance", "is missing; make the model again")
    ids = data.read_strings("ids")
    if model.root_attrs["kind"] == "mlmg":
        return np.isin(ids, np.array(model.read_strings("ids"))[model.read("fitted").astype(bool)])
    images = map(os.path.basename, data.read_strings("images"))
    keys = [hashlib.sha256(repr(row).encode()).hexdigest()[:16] for row in zip(ids, images, strict=True)]
    return np.isin(keys, model.read_strings("fitted"))


def saw_these_labels(data: Container, attrs: Mapping[str, Any]) -> bool:
    """Whether a result of version 1 has the digest of the file's training labels, with or without val's."""
    if "labels_fingerprint" not in attrs or not data.has("labels") or data.is_sparse("labels"):
        return False
    labels = data.read("labels")
    split = data.read("split") if data.has("split") else np.full(len(labels), TRAIN)
    choices = (np.where(split[:, None] > last, UNKNOWN, labels).astype(np.int8) for last in (TRAIN, VAL))
    digests = (hashlib.sha256(repr(seen.shape).encode() + seen.tobytes()).hexdigest() for seen in choices)
    return attrs["labels_fingerprint"] in digests


def _classes(file: Container) -> None:
    """Version 2 has the hierarchy twice, cut and whole, and a model has its class names as a bare list."""
    if file.has("hierarchy/whole"):
        file.put("hierarchy/yaml", file.read_strings("hierarchy/whole")[0])
        file.drop("hierarchy/whole")
    if file.has("class_names") and not file.is_group("class_names"):
        names = file.read_strings("class_names")
        file.drop("class_names")
        file.put("class_names/classes", file.read_strings("classes"))
        file.put("class_names/names", names)


def _inputs(file: Container) -> None:
    """Version 1 had two kinds of model, and did not list what each reads."""
    if file.root_attrs["format"] == "hmlc-model" and not file.has("inputs"):
        kind = "images" if file.root_attrs.get("kind") == "maple" else "features"
        file.put("inputs", None, {"kinds": [kind]})


def _stackers(file: Container) -> None:
    """A row of their parameters was a unit's weights, bias and output weight. Unit 0 was linear."""
    for path in filter(file.has, ["model/stacker", "ensemble/stacker"]):
        units = file.read(f"{path}/parameters")
        ones, shrink = np.ones(units.shape[1] - 2, np.float32), 1024  # so that no input is clipped
        hidden = np.vstack([shrink * units[1:, :-2].T, units[1:, -2]])
        layers = [hidden, np.append(units[1:, -1], np.float32(0))[:, None]]
        reranker = {"centres": 0 * ones, "scales": ones / shrink, "layers": layers, "activation": "tanh"}
        store_record(file, f"{path}/reranker", reranker)
        file.put(f"{path}/weights", units[0, :-1])


def _sparse_models(file: Container) -> None:
    """Models that read text, or are of the sparse method, now keep less, and make the rest when used."""
    if file.has(path := "graph/vectoriser"):
        store_record(file, path, _read(file, path) | AS_WRITTEN)
    for path in filter(file.has, ["model/indexer", "sparse/indexer"]):
        store_record(file, path, _indexer(_read(file, path, REMADE)))
        file.put(f"{path}/collection/ids", file.read_strings(path.replace("indexer", "ids")))


def _indexer(old: dict[str, Any]) -> dict[str, Any]:
    collection, memory, effort, reranker = (
        old[part] for part in ("collection", "memory", "effort", "reranker")
    )
    (rows, classes), known = memory["labels"].shape, collection["known"]
    effort["thorough"] = effort.pop("word_parts")
    if "text" in old["vectoriser"]:
        old["vectoriser"]["text"] |= AS_WRITTEN
    if names := collection.get("names"):
        names |= AS_WRITTEN | {"pieces": names.pop("shares").sign()}
    weights, biases = reranker.pop("weights"), reranker.pop("biases")
    reranker["activation"] = "relu"
    reranker["layers"] = {layer: np.vstack([weights[layer], biases[layer]]) for layer in weights}
    sources = {
        "relatives": bool(collection["tree"]["parents"].nnz),
        "weak_rows": "weak" in collection,
        "abstentions": bool(known["exceptions"].nnz or not known["usually"].all()),
        "linear": False,
    }
    weak = collection["weak"]["rows"] if "weak" in collection else collection["views"]["0"]["rows"][:0]
    nothing = new_csr((weak.shape[0], classes), dtype=np.float32)
    collection |= {
        "views": {number: _packed(view["rows"]) for number, view in collection["views"].items()},
        "binnings": [],
        "bins": [],
        "labels": memory["labels"],
        "weak": _packed(weak),
        "coarse": nothing,
    }
    lessons = {"sources": sources, "guesses": memory.get("guesses", nothing), "linear": []}
    kept = {part: old[part] for part in ("effort", "vectoriser", "collection", "reranker", "name_trust")}
    return kept | {"lessons": lessons, "taught_on": rows}


def _packed(rows: Any) -> dict[str, Any]:
    lengths = np.diff(rows.indptr)
    return {"values": rows.data, "columns": rows.indices, "lengths": lengths, "width": rows.shape[1]}


def _read(file: Container, path: str, left_out: Collection[str] = ()) -> Any:
    """All under a path, as nested dictionaries."""
    if file.is_sparse(path):
        return file.read_sparse(path)
    if not file.is_group(path):
        return file.read(path)
    names = [name for name in file.children(path) if name not in left_out]
    return file.attrs(path) | {name: _read(file, f"{path}/{name}", left_out) for name in names}
