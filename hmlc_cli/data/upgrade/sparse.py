"""Models that read text, or are of the sparse method. They now keep less, and make the rest when used."""

from collections.abc import Collection
from typing import Any

import numpy as np

from hmlc_cli.data.container import Container
from hmlc_cli.data.records import store_record
from hmlc_cli.matrices.csr import new_csr

REMADE = {"lists", "centroids", "centroid_lists", "companions", "children", "counts", "seen", "sizes"}
AS_WRITTEN = {"variants": ""}  # their terms were made without folding any letter's forms


def upgrade_sparse(file: Container) -> None:
    if file.has(path := "graph/vectoriser"):
        store_record(file, path, _read(file, path) | AS_WRITTEN)
    for path in filter(file.has, ["model/indexer", "sparse/indexer"]):
        store_record(file, path, _indexer(_read(file, path, REMADE)))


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
    return {
        "values": rows.data,
        "columns": rows.indices,
        "lengths": np.diff(rows.indptr),
        "width": rows.shape[1],
    }


def _read(file: Container, path: str, left_out: Collection[str] = ()) -> Any:
    """All under a path, as nested dictionaries."""
    if file.is_sparse(path):
        return file.read_sparse(path)
    if not file.is_group(path):
        return file.read(path)
    names = [name for name in file.children(path) if name not in left_out]
    return file.attrs(path) | {name: _read(file, f"{path}/{name}", left_out) for name in names}
