"""Giving a matrix's classes the names that the user's other files know them by."""

import logging
import os
import re
from dataclasses import replace

import numpy as np

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.fasttext import PREFIX
from hmlc_cli.formats.headings import may_predict, unfitness
from hmlc_cli.formats.numbers import is_integer
from hmlc_cli.hierarchy.matching import fold, match, repeats
from hmlc_cli.reading.named import NamedMatrix, orient, take
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_BRACKETED_URI = re.compile(r"<(\w+:[^\s<>]+)>")


def name_classes(matrix: NamedMatrix, role: Role, options: ReadOptions, unbracket: bool) -> NamedMatrix:
    """Respell the classes as they are known, and apply `options.classes` to columns with no names."""
    matrix = _respelled(
        matrix, [*(options.classes or ()), *options.known_classes], unbracket or bool(matrix.titles)
    )
    if options.classes is None:
        return matrix
    classes = list(options.classes)
    if matrix.names is None:
        return replace(orient(matrix, None, len(classes)), names=classes)
    if (
        not all(map(is_integer, matrix.names))
        or (match(matrix.names, classes) >= 0).any()
        or matrix.hierarchy
    ):
        return matrix
    numbers = [int(name) for name in matrix.names]
    fitting = [first for first in (0, 1) if all(first <= number < first + len(classes) for number in numbers)]
    fitting = [first for first in fitting if options.first_index in (None, first)]
    if len(fitting) > 1 and numbers:
        raise HmlcError(
            f"{matrix.source} numbers its classes, and they could start at 0 or 1; pass --first-index 0 or 1"
        )
    if not fitting:
        raise HmlcError(
            f"{matrix.source} numbers its classes from {min(numbers)} to {max(numbers)}, "
            f"which does not fit the {counted(len(classes), 'name')} in --classes"
        )
    columns = match([str(fitting[0] + i) for i in range(len(classes))], list(map(str, numbers)))
    if not matrix.listed:
        return replace(matrix, names=[classes[number - fitting[0]] for number in numbers])
    absent = np.nan if role == "scores" else options.absent_label
    return replace(
        matrix, values=take(matrix.values, np.arange(matrix.shape[0]), columns, absent), names=classes
    )


def check_sides(scores: NamedMatrix, labels: NamedMatrix) -> None:
    """The same cells as predictions and as truth: a check of the scorer, unless the file may hold both."""
    if set(scores.taken).isdisjoint(labels.taken):
        return
    names = [] if scores.listed else scores.names or []
    sided = [name for name in names if unfitness(name, "labels") != 1]
    stems = {found[1] for name in names if (found := re.fullmatch(r"(.+)[\W_]\w+", name))}
    stems |= {found[1] for name in names if (found := re.fullmatch(r"[^\W_]+[\W_](.+)", name))}
    doubled = [name for name in names if name not in stems] if 2 * len(stems & {*names}) == len(names) else []
    if others := [*filter(may_predict, scores.unread), *sided * (2 * len(sided) >= len(names)), *doubled]:
        raise HmlcError(
            f"{scores.source} would be graded against itself, though it has {listing(others, 4)}; "
            "pick each side with --label-columns and --score-columns, or drop those with --ignore-columns"
        )
    log.warning("%s is graded against itself, which says nothing about any model", scores.source)


def meet(scores: NamedMatrix, labels: NamedMatrix) -> NamedMatrix:
    """Predictions under the names of the labels that will grade them."""
    if scores.names is None or labels.names is None:
        return scores
    ours, theirs = _without_affixes(scores.names), _without_affixes(labels.names)
    if scores.source == labels.source and sorted(ours) == sorted(theirs):  # cat_pred and cat_true
        return replace(scores, names=[labels.names[at] for at in match(ours, theirs)])
    titles = labels.titles or {}
    shared = set(repeats(map(fold, titles.values())))
    meanings = {fold(title): name for name, title in titles.items() if fold(title) not in shared}
    names = [name if name in titles else meanings.get(fold(name), name) for name in scores.names]
    return scores if repeats(names) or not titles else replace(scores, names=names)


def _respelled(matrix: NamedMatrix, known: list[str], unbracket: bool) -> NamedMatrix:
    """A class that has an identifier and a name goes by either, and a URI with or without angle brackets."""
    if matrix.names is None or not (known or "<" in "".join(matrix.names)):
        return matrix
    titles, exact, folded = matrix.titles or {}, set(known), set(map(fold, known)) if matrix.titles else set()
    shared = set(repeats(map(fold, titles.values())))

    def spelling(name: str) -> str:
        bare, title = found[1] if (found := _BRACKETED_URI.fullmatch(name)) else name, titles.get(name, "")
        for form in (name, bare, f"<{bare}>", PREFIX + name, name.removeprefix(PREFIX)):
            if form in exact:
                return form
        return title if fold(title) in folded and fold(title) not in shared else bare if unbracket else name

    names = list(map(spelling, matrix.names))
    if names == matrix.names or repeats(names):
        return matrix
    pairs = zip(names, matrix.names, strict=True)
    return replace(
        matrix, names=names, titles={new: titles[old] for new, old in pairs if old in titles} or None
    )


def _without_affixes(names: list[str]) -> list[str]:
    start = len(os.path.commonprefix(names))  # noqa: RUF071
    end = len(os.path.commonprefix([name[start:][::-1] for name in names]))  # noqa: RUF071
    return [name[start : len(name) - end] for name in names]
