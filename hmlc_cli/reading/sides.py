"""Predictions beside the labels that will grade them, where one file or one format holds both."""

import logging
import os
import re
from dataclasses import replace

import numpy as np

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import match, match_classes
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.reading.headings import REMARK_WORD, SAVED_INDEX, SPLIT_WORD, names_id, unfitness, words
from hmlc_cli.reading.named import NamedMatrix

log = logging.getLogger(__name__)


def beside(scores: NamedMatrix, labels: NamedMatrix) -> NamedMatrix:
    """The predictions, with the names that the labels' file gives to their rows and classes."""
    if not set(scores.taken).isdisjoint(labels.taken):
        _refuse_two_sides(scores)
        log.warning("%s is graded against itself, which says nothing about any model", scores.source)
    if scores.stated and scores.stated.is_numbered:
        return _named_detections(scores, labels)
    if scores.source == labels.source and scores.names and labels.names:  # cat_pred and cat_true
        ours, theirs = _without_affixes(scores.names), _without_affixes(labels.names)
        if sorted(ours) == sorted(theirs):
            return replace(scores, names=[labels.names[at] for at in match_classes(ours, theirs).positions])
    return scores


def _refuse_two_sides(scores: NamedMatrix) -> None:
    """The same cells as predictions and as truth check the scorer, unless the file may hold both."""
    names = [] if scores.listed else scores.names or []
    sided = [name for name in names if unfitness(name, "labels") != 1]
    stems = {found[1] for name in names if (found := re.fullmatch(r"(.+)[\W_]\w+", name))}
    stems |= {found[1] for name in names if (found := re.fullmatch(r"[^\W_]+[\W_](.+)", name))}
    doubled = [name for name in names if name not in stems] if 2 * len(stems & {*names}) == len(names) else []
    if others := [*filter(_may_predict, scores.unread), *sided * (2 * len(sided) >= len(names)), *doubled]:
        raise HmlcError(
            f"{scores.source} would be graded against itself, though it has {listing(others, 4)}; "
            "pick each side with --label-columns and --score-columns, or drop those with --ignore-columns"
        )


def _may_predict(name: str) -> bool:
    is_bookkeeping = name == "1" or not name or SAVED_INDEX.fullmatch(name) or names_id(name)
    return not (is_bookkeeping or REMARK_WORD.fullmatch(words(name)) or SPLIT_WORD.fullmatch(words(name)))


def _without_affixes(names: list[str]) -> list[str]:
    start = len(os.path.commonprefix(names))  # noqa: RUF071
    end = len(os.path.commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    return [name[start : len(name) - end] for name in names]


def _named_detections(scores: NamedMatrix, labels: NamedMatrix) -> NamedMatrix:
    """COCO's detections know images and categories by the numbers that the annotations give them."""
    numbers, names = scores.ids or [], scores.names or []
    if not (labels.stated and labels.stated.class_numbers):
        if labels.ids and (match(labels.ids, numbers) < 0).all():
            raise HmlcError(
                f"{scores.source} knows images and categories by their numbers, which {labels.source} lacks; "
                "give COCO's annotation file as the labels"
            )
        return scores
    images, categories = labels.stated.row_numbers, labels.stated.class_numbers
    if strange := [name for name in names if name.isdecimal() and name not in categories]:
        raise HmlcError(
            f"{scores.source} has the category_id {listing(strange)}, which {labels.source} lacks; "
            "use the ids of its categories, not their positions"
        )
    everything = list(dict.fromkeys([*images, *numbers]))
    rows = match(everything, numbers)
    if (rows[: len(images)] < 0).all():
        return scores
    if empty := int((rows < 0).sum()):
        log.info(
            "%s has no detection in %s, where all classes rank last", scores.source, counted(empty, "image")
        )
    return replace(
        scores,
        values=ScoreMatrix.of(scores.values).take_rows(rows, -np.inf),
        ids=[images.get(number, number) for number in everything],
        names=[categories.get(name, name) for name in names],
        stated=None,
    )
