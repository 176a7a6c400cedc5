"""Matrices from files that name (row, class) pairs: long tables and label lists."""

import logging
import re
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats import codes
from hmlc_cli.formats.levels import path_classes
from hmlc_cli.formats.listed import Listed, to_matrix
from hmlc_cli.formats.numbers import is_integer
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.hierarchy.matching import fold
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_UNKNOWN_ROW = ("?", "NA", "N/A", "#N/A")
_PROBABILITY = re.compile(r"(?<![\w.])0\.\d")


def from_pairs(
    source: str,
    rows: TextColumn,
    classes: TextColumn,
    values: NDArray,
    place: Callable[[int], str],
    role: Role,
    options: ReadOptions,
    unknown_rows: Sequence[int] | NDArray = (),
) -> NamedMatrix:
    """Scatter a long table's values. `place` names a pair's line for a message."""
    for column, what in ((rows, "id"), (classes, "class")):
        if "" in column.words:
            raise HmlcError(f"{place(column.first(''))} has no {what}; fill it in or remove the line")
    classes = merge_spellings(classes, source, options, rows.codes)
    if role == "labels":
        values = codes.settle(
            codes.encode(values[:, None], lambda pair, _: place(pair))[:, 0], source, options
        )
    elif role == "scores" and (missing := np.isnan(values)).any():
        scored = np.bincount(rows.codes[~missing], minlength=len(rows.words)) > 0
        if (stray := missing & scored[rows.codes]).any():
            raise HmlcError(f"{place(int(stray.argmax()))} has no score; give one or remove the line")
    cells = Listed((len(rows.words), len(classes.words)), rows.codes, classes.codes, values, unknown_rows)
    cells, clashes = cells.without_repeats()
    if len(clashes):
        row, name = rows.words[rows.codes[clashes[0]]], classes.words[classes.codes[clashes[0]]]
        problem = f"{place(int(clashes[0]))} gives {row!r} a second, different value for {name!r}"
        if role != "scores":
            raise HmlcError(f"{problem}; keep one")
        log.warning("%s; kept the highest, as CAFA does (%s)", problem, counted(len(clashes), "such line"))
    return to_matrix(cells, source, rows.words, classes.words, role, options)


def from_lists(
    source: str,
    ids: list[str] | None,
    count: int,
    rows: NDArray[np.integer],
    lists: Sequence[Sequence[str]],
    which: NDArray[np.integer],
    role: Role,
    options: ReadOptions,
) -> NamedMatrix:
    """Give row ``rows[i]``, of `count`, the labels ``lists[which[i]]``. Classes come out sorted.

    A list that is just ``?`` or ``NA`` makes the rest of its row unknown, or the row unpredicted.
    """
    known = set(chain(options.classes or (), options.known_classes))
    if any(len(item) > 1 and "NA" in item for item in lists):
        known.add("NA")
    unknown = np.array(
        [len(item) == 1 and item[0] in _UNKNOWN_ROW and item[0] not in known for item in lists]
    )
    lists = [() if skip else item for item, skip in zip(lists, unknown, strict=True)]
    if steps := path_classes(chain.from_iterable(lists), source, options):
        lists = [[name for label in item for name in steps.get(label, [label])] for item in lists]
    labels = merge_spellings(TextColumn.of(chain.from_iterable(lists)), source, options)
    _doubt_names([name for name in labels.words if name not in known], source, role, options)
    numbered = all(map(is_integer, labels.words))
    names = sorted(labels.words, key=lambda name: (int(name) if numbered else 0, name))
    position = {name: i for i, name in enumerate(names)}
    columns = np.array([position[word] for word in labels.words], np.int32)[labels.codes]
    lengths = np.array([len(item) for item in lists], np.int64)
    sizes = lengths[which]
    offsets = np.repeat((np.cumsum(lengths) - lengths)[which] - (np.cumsum(sizes) - sizes), sizes)
    at = np.repeat(rows, sizes), columns[offsets + np.arange(len(offsets))]
    cells = Listed((count, len(names)), *at, np.ones(len(offsets), np.int8), rows[unknown[which]])
    return to_matrix(cells.without_repeats()[0], source, ids, names, role, options)


def _doubt_names(names: list[str], source: str, role: Role, options: ReadOptions) -> None:
    """Scores in a spelling that was not understood, and words for "missing", must not pass as classes."""
    scores = list(filter(_PROBABILITY.search, names)) if role == "scores" and not options.layout else []
    if 2 * len(scores) > max(len(names), 2):
        raise HmlcError(
            f"{source}: {listing(scores, 2)} look like scores, not classes; "
            "write each as class:score, or pass --layout list if they are classes"
        )
    if stopped := {name[:-1] for name in names if name[-1:] == "."}.intersection(names):
        log.warning("%s: %s also occurs with a full stop, as another class", source, listing(sorted(stopped)))
    if blanks := [name for name in names if name in ("nan", "NaN", "null", "NULL", "None", "-")]:
        log.warning(
            "%s: %s is read as a class; for none leave it out, for unknown write ?", source, listing(blanks)
        )


def merge_spellings(
    column: TextColumn, source: str, options: ReadOptions, rows: NDArray | None = None
) -> TextColumn:
    """Take names that differ only in case or spacing for one, unless both are known or share a row."""
    if bracketed := {f"<{word}>" for word in column.words if "://" in word}.intersection(column.words):
        column = column.mapped(lambda word: word[1:-1] if word in bracketed else word)
    if len(set(map(fold, column.words))) == len(column.words):
        return column
    known = set(chain(options.classes or (), options.known_classes))
    if rows is not None:
        cells = rows.astype(np.int64) * len(column.words)
        if len(np.unique(cells + column.mapped(fold).codes)) < len(np.unique(cells + column.codes)):
            return column
    uses = dict(zip(column.words, np.bincount(column.codes).tolist(), strict=True))
    usual: dict[str, str] = {}
    for word in sorted(column.words, key=lambda word: (word not in known, -uses[word])):
        usual.setdefault(fold(word), word)
    changed = {
        word: usual[fold(word)] for word in column.words if word not in known and word != usual[fold(word)]
    }
    if changed:
        word = next(iter(changed))
        log.warning(
            "%s: merged %s of a class, such as %r into %r; to keep them apart, list both in --classes",
            *(source, counted(len(changed), "other spelling"), word, changed[word]),
        )
    return column.mapped(lambda word: changed.get(word, word))
