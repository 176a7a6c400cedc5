"""COCO's JSON: annotations as image labels, supercategories as a hierarchy, detections as scores."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hmlc_cli.data.codes import NEGATIVE, POSITIVE, UNKNOWN
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.text import read_text
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.hierarchy.dag import ClassInfo, Hierarchy
from hmlc_cli.hierarchy.matching import match, repeats
from hmlc_cli.reading.named import NamedMatrix, take
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

_CATEGORIES = re.compile(r'"categories"\s*:\s*\[\s*\{')
_GEOMETRY = ("segmentation", "bbox", "keypoints")
_NO_PARENT = ("", "none", "null")


@dataclass(frozen=True)
class Annotations(NamedMatrix):
    """Labels, with the row or class that each of COCO's numbers stands for."""

    images: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Detections(NamedMatrix):
    """Scores whose rows and classes are COCO's numbers."""


def is_coco(source: Source, lines: Sequence[str]) -> bool:
    """Whether JSON that starts with these lines is an annotation file or a list of detections."""
    if re.match(r"\[\s*\{", start := "".join(line[:100] for line in lines)):
        text = lines[0] if len(lines) == 1 else read_text(source)
        is_detected = any(f'"{key}"' in text for key in ("score", *_GEOMETRY))
        return is_detected and '"image_id"' in text and '"category_id"' in text
    if not start.startswith("{") or (len(lines) > 1 and lines[0].endswith("}")):  # one record a line
        return False
    text = lines[0] if len(lines) == 1 else read_text(source)
    return bool(_CATEGORIES.search(text)) and any(
        key in text for key in ('"category_id"', '"supercategory"', '"file_name"')
    )


def read_coco(source: Source, role: Role, options: ReadOptions) -> NamedMatrix:
    """An image has a category if it has any object of it, and scores what the best such detection does."""
    if role == "features":
        raise HmlcError(f"{source.name} is a COCO file, which has no features; give it as --labels")
    with _document(source) as document:
        if isinstance(document, list):
            if role == "labels":
                raise HmlcError(
                    f"{source.name} lists COCO detections, not labels; give the annotation file, "
                    "which has images, annotations and categories"
                )
            return _detections(document, source.name)
        labels = _annotations(document, source.name, options)
        if role == "scores":
            return name_detections(_detections(list(_objects(document)), source.name), labels)
        return labels


def read_supercategories(source: Source) -> Hierarchy:
    """Each category under its supercategory, with its number as its code."""
    with _document(source) as document:
        if isinstance(document, list):
            raise HmlcError(f"{source.name} lists COCO detections; the categories are in the annotation file")
        return _hierarchy(document, _category_names(document, source.name), source.name)


def name_detections(scores: NamedMatrix, labels: NamedMatrix) -> NamedMatrix:
    """Detections in the rows and classes of their annotation file. Any other scores are left as they are."""
    if not isinstance(scores, Detections):
        return scores
    if not isinstance(labels, Annotations):
        if labels.ids and (match(labels.ids, scores.ids or []) < 0).all():
            raise HmlcError(
                f"{scores.source} knows images and categories by their numbers, which {labels.source} lacks; "
                "give COCO's annotation file as the labels"
            )
        return scores
    numbers, names = scores.ids or [], scores.names or []
    if strange := [name for name in names if name.isdecimal() and name not in labels.categories]:
        raise HmlcError(
            f"{scores.source} has the category_id {listing(strange)}, which {labels.source} lacks; "
            "use the ids of its categories, not their positions"
        )
    everything = list(dict.fromkeys([*labels.images, *numbers]))
    rows = match(everything, numbers)
    if (rows[: len(labels.images)] < 0).all():
        return scores
    if empty := int((rows < 0).sum()):
        log.info(
            "%s has no detection in %s, where all classes rank last", scores.source, counted(empty, "image")
        )
    return NamedMatrix(
        take(scores.values, rows, np.arange(len(names)), np.nan),
        scores.source,
        [labels.images.get(number, number) for number in everything],
        [labels.categories.get(name, name) for name in names],
        listed=True,
        oriented=True,
    )


@contextmanager
def _document(source: Source) -> Iterator[Any]:
    def without_geometry(record: dict[str, Any]) -> dict[str, Any]:  # most of a file's memory
        for key in _GEOMETRY:
            record.pop(key, None)
        return record

    try:
        yield json.loads(read_text(source), object_hook=without_geometry)
    except HmlcError:
        raise
    except json.JSONDecodeError as error:
        raise HmlcError(
            f"{source.name}, line {error.lineno}, column {error.colno} is not JSON: {error.msg}"
        ) from None
    except KeyError as error:
        raise HmlcError(
            f"{source.name} lacks the key {error} somewhere that COCO's format needs it; add it"
        ) from None
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise HmlcError(f"{source.name} does not follow COCO's format ({error}); write it again") from None


def _number(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _by_number(records: list[dict[str, Any]], key: str, what: str, name: str) -> dict[str, str]:
    """The `key` of each record by its id. Where two share one, their ids tell them apart."""
    numbers = [_number(record["id"]) for record in records]
    if repeated := repeats(numbers):
        raise HmlcError(f"{name} gives several {what} the id {listing(repeated)}; give each its own")
    texts = [str(record[key]).strip() for record in records]
    if shared := set(repeats(texts)):
        log.warning(
            "%s: several %s are called %s, so each has its id added", name, what, listing(sorted(shared))
        )
    return {n: f"{text} ({n})" if text in shared else text for n, text in zip(numbers, texts, strict=True)}


def _category_names(document: dict[str, Any], name: str) -> dict[str, str]:
    return _by_number(document["categories"], "name", "categories", name)


def _hierarchy(document: dict[str, Any], names: dict[str, str], name: str) -> Hierarchy:
    from hmlc_cli.hierarchy.document import assemble

    above = [str(category.get("supercategory") or "").strip() for category in document["categories"]]
    pairs = [
        (parent, child)
        for parent, child in zip(above, names.values(), strict=True)
        if parent.lower() not in _NO_PARENT and parent != child  # "person" is its own supercategory
    ]
    info = {child: ClassInfo(code=number) for number, child in names.items()}
    return assemble(pairs, names.values(), info, name)


def _objects(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for annotation in document.get("annotations") or ():
        for segment in annotation.get("segments_info", [{}]):  # the panoptic format nests them
            yield annotation | segment


def _annotations(document: dict[str, Any], name: str, options: ReadOptions) -> Annotations:
    records = document["images"]
    wanted = "id" if options.id_column == "image_id" else options.id_column
    key = next(
        key for key in (wanted, "file_name", "id") if key and (key == "id" or all(key in r for r in records))
    )
    if key == wanted:
        options.heeded.add("id_column")
    images, categories = _by_number(records, key, "images", name), _category_names(document, name)
    row_of, column_of = ({number: i for i, number in enumerate(axis)} for axis in (images, categories))

    def locate(number: Any, positions: dict[str, int], what: str) -> int:
        if (position := positions.get(_number(number))) is None:
            raise HmlcError(f"{name}: an annotation has the {what} {number!r}, which is not declared; add it")
        return position

    require_memory(len(images) * len(categories), f"{name} ({len(images):,} x {len(categories):,})")
    values = np.full((len(images), len(categories)), options.absent_label, np.int8)
    if not document.get("annotations"):
        log.warning("%s has no annotations, so all its labels are unknown", name)
        values[:] = UNKNOWN
    for row, image in enumerate(records):
        if "neg_category_ids" in image:  # LVIS checks only some categories in each image
            values[row] = UNKNOWN
            values[row, [locate(n, column_of, "category_id") for n in image["neg_category_ids"]]] = NEGATIVE
    for item in _objects(document):
        row = locate(item["image_id"], row_of, "image_id")
        values[row, locate(item["category_id"], column_of, "category_id")] = POSITIVE
    hierarchy = _hierarchy(document, categories, name)
    # Some tools declare each supercategory as a category too, which then follows from its children.
    kept = np.flatnonzero(hierarchy.is_leaf[: len(categories)] | (values == POSITIVE).any(axis=0))
    log.info("%s: an image, known by its %s, has each category of which it has an object", name, key)
    return Annotations(
        values[:, kept],
        name,
        list(images.values()),
        [hierarchy.names[column] for column in kept],
        oriented=True,
        hierarchy=hierarchy,
        images=images,
        categories=categories,
    )


def _detections(records: list[dict[str, Any]], name: str) -> Detections:
    rows, columns = (TextColumn.of(_number(r[key]) for r in records) for key in ("image_id", "category_id"))
    scored = any("score" in record for record in records)
    scores = np.array([float(record["score"]) if scored else 1.0 for record in records])
    if np.isnan(scores).any():
        raise HmlcError(
            f"{name}: detection {np.isnan(scores).argmax() + 1} has a NaN score; give it one or remove it"
        )
    shape = len(rows.words), len(columns.words)
    require_memory(8 * shape[0] * shape[1], f"{name} {shape}")
    values = np.full(shape, np.nan)
    np.fmax.at(values, (rows.codes, columns.codes), scores)
    log.info("%s: of %s, an image scores its best in each category", name, counted(len(records), "detection"))
    return Detections(values, name, rows.words, columns.words, listed=True, oriented=True)
