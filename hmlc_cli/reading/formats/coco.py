"""COCO's JSON: annotations as image labels, supercategories as a hierarchy, detections as scores."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.matching import repeats
from hmlc_cli.reading.formats.json import loads
from hmlc_cli.reading.formats.nested import by_class
from hmlc_cli.reading.opening import Source, read_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import Stated, Table, strings

_GEOMETRY = ("segmentation", "bbox", "keypoints")
_ANNOTATION_FILE = re.compile(
    r'"(images|categories)"\s*:\s*\[\s*\{.{,5000}?"(file_name|coco_url|supercategory)"', re.S
)


def matches(source: Source, options: ReadOptions) -> bool:
    """An object with COCO's lists, or a list of its detections."""
    start, lines = source.start, source.first_lines
    has_numbers = '"image_id"' in start and '"category_id"' in start
    if re.match(r"\s*\[\s*\{", start):
        return has_numbers and any(f'"{key}"' in start for key in ("score", *_GEOMETRY))
    is_one_object = bool(lines) and lines[0][0] == "{" and not (len(lines) > 1 and lines[0][-1] == "}")
    return is_one_object and (has_numbers or bool(_ANNOTATION_FILE.search(start)))


def parse(source: Source, options: ReadOptions) -> Table:
    with _document(source) as document:
        if isinstance(document, list):
            return _detections(document, source.name)
        return _annotations(document, source.name, options)


@contextmanager
def _document(source: Source) -> Iterator[Any]:
    def without_geometry(record: dict[str, Any]) -> dict[str, Any]:  # most of a file's memory
        for key in _GEOMETRY:
            record.pop(key, None)
        return record

    try:
        yield loads(read_text(source, long_lines=True), source.name, object_hook=without_geometry)
    except HmlcError:
        raise
    except KeyError as error:
        raise HmlcError(f"{source.name} lacks the key {error} where COCO's format needs it; add it") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise HmlcError(f"{source.name} does not follow COCO's format ({error}); write it again") from None


def _annotations(document: dict[str, Any], name: str, options: ReadOptions) -> Table:
    """An image has each category of which it has an object. LVIS lists the ones that it surely lacks."""
    records = document.get("images", [])
    wanted = "id" if options.id_column == "image_id" else options.id_column
    key = next(key for key in (wanted, "file_name", "id") if key and all(key in record for record in records))
    images = _by_number(records, key, "images", name)
    categories = _by_number(document["categories"], "name", "categories", name)

    def declared(number: Any, among: dict[str, Any], what: str) -> Any:
        if _number(number) not in among:
            raise HmlcError(f"{name}: an annotation has the {what} {number!r}, which is not declared; add it")
        return among[_number(number)]

    labels = {
        number: {declared(n, categories, "category_id"): 0 for n in record.get("neg_category_ids", ())}
        for number, record in zip(images, records, strict=True)
    }
    scores: dict[str, dict[str, float]] = {number: {} for number in images}
    for annotation in document.get("annotations") or ():
        for segment in annotation.get("segments_info", [annotation]):  # the panoptic format nests them
            category = declared(segment["category_id"], categories, "category_id")
            declared(annotation["image_id"], labels, "image_id")[category] = 1
            if "score" in segment:
                best = scores[_number(annotation["image_id"])]
                best[category] = max(segment["score"], best.get(category, -math.inf))
    columns = {"id": strings([*images.values()])}
    columns["labels"] = by_class([row if document.get("annotations") else None for row in labels.values()])
    if any(scores.values()):
        columns["scores"] = by_class([*scores.values()])
    hierarchy, used = _hierarchy(document["categories"], categories), set().union(*labels.values())
    # Some tools declare each supercategory as a category too, which then follows from its children.
    parents = {parent for parent, _ in hierarchy.pairs()} - used
    stated = Stated.by_name(
        columns,
        declared=tuple(category for category in categories.values() if category not in parents),
        hierarchy=hierarchy,
        absent="unknown" if any("neg_category_ids" in record for record in records) else None,
        row_numbers=images,
        class_numbers=categories,
    )
    lines, flags = np.arange(1, len(images) + 1), {"id_column"} if key == wanted else ()
    return Table(name, pa.table(columns), lines, "image", "COCO's annotations", stated, used=flags)


def _detections(records: list[dict[str, Any]], name: str) -> Table:
    """An image's score for a category is that of its best detection."""
    best: dict[tuple[str, str], tuple[float, int]] = {}
    is_scored = any("score" in record for record in records)
    for line, record in enumerate(records, 1):
        if math.isnan(score := float(record["score"]) if is_scored else 1.0):
            raise HmlcError(f"{name}: detection {line} has a NaN score; give it one or remove it")
        pair = _number(record["image_id"]), _number(record["category_id"])
        best[pair] = max(best.get(pair, (score, line)), (score, line))
    (images, categories), (scores, lines) = zip(*best, strict=True), zip(*best.values(), strict=True)
    cells = pa.table({"id": strings(images), "class": strings(categories), "score": pa.array(scores)})
    stated = Stated(id="id", classes="class", scores="score", is_numbered=True)
    return Table(name, cells, np.array(lines), "detection", "COCO's detections", stated)


def _number(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_number(records: list[dict[str, Any]], key: str, what: str, name: str) -> dict[str, str]:
    """The `key` of each record by its id. Where two share one, their ids tell them apart."""
    numbers = [_number(record["id"]) for record in records]
    if repeated := repeats(numbers):
        raise HmlcError(f"{name} gives several {what} the id {listing(repeated)}; give each its own")
    texts = [str(record[key]).strip() for record in records]
    shared = set(repeats(texts))
    return {n: f"{text} ({n})" if text in shared else text for n, text in zip(numbers, texts, strict=True)}


def _hierarchy(categories: list[dict[str, Any]], names: dict[str, str]) -> Hierarchy:
    above = [str(category.get("supercategory") or "").strip() for category in categories]
    pairs = [
        (parent, child)
        for parent, child in zip(above, names.values(), strict=True)
        if parent.lower() not in ("", "none", "null") and parent != child  # "person" is its own supercategory
    ]
    info = {name: ClassInfo(aliases=(number,)) for number, name in names.items()}
    return Hierarchy.from_pairs(pairs, names.values(), info)
