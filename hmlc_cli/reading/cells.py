"""An array of numbers, or the cells that a file lists, as labels, scores or features."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.matching import bare, fold, repeats, words
from hmlc_cli.matrices import NEGATIVE, UNKNOWN, LabelMatrix, ScoreMatrix
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role
from hmlc_cli.reading.values import Place, as_labels, is_integer, refuse_stray_nan
from hmlc_cli.reading.words import Words
from hmlc_cli.resources import require_memory

log = logging.getLogger(__name__)

STEP = "\0"  # before each step of a path from the top of a hierarchy, where a path stands for a class


@dataclass(frozen=True)
class Listed:
    """The i-th cell is in row ``rows[i]``, of `count`, and its class is spelled as the i-th of `classes`."""

    source: str
    ids: list[str] | None
    count: int
    rows: NDArray[np.integer]
    classes: Words
    values: NDArray | None = None  # as the file has them; None where it only names the classes that apply
    place: Callable[[int], str] = str  # names the i-th cell's line for a message
    unknown_rows: Sequence[int] | NDArray = ()  # where every other label is unknown
    titles: Mapping[str, str] = field(default_factory=dict)  # a name for each class that is an identifier
    declared: Sequence[str] = ()  # every class in order, where the file says, also those that no row has


def typed(matrix: NamedMatrix, role: Role, options: ReadOptions, place: Place | None = None) -> NamedMatrix:
    """An array of numbers, checked and of the type that its role has. Scores keep their precision."""
    values, place = matrix.values, place or matrix.place
    if role == "labels":
        return replace(matrix, values=LabelMatrix.of(as_labels(values, place, matrix.source, options)))
    dtype = float_type(values.dtype, role)
    require_memory(values.size * dtype.itemsize, f"{matrix.source} ({len(values):,} rows)")
    with np.errstate(over="ignore"):  # features that overflow are refused with the infinite ones
        values = np.ascontiguousarray(values, dtype)
    return replace(
        matrix, values=ScoreMatrix.of(refuse_stray_nan(values, place)) if role == "scores" else values
    )


def float_type(given: np.dtype, role: Role) -> np.dtype:
    is_narrow = role == "features" or given.itemsize <= (4 if given.kind == "f" else 2)
    return np.dtype(np.float32 if is_narrow else np.float64)


def to_matrix(cells: Listed, role: Role, options: ReadOptions) -> NamedMatrix:
    """Where nothing is listed, a label is as the options say, a score ranks last, and a feature is 0."""
    paths, titles = _path_names(cells, options), {bare(name): title for name, title in cells.titles.items()}
    shared = set(repeats(titles.values()))
    meant = {title: name for name, title in titles.items() if title not in shared and title not in titles}
    meant |= {name: bare(name) for name in cells.titles} | paths
    classes = cells.classes.mapped(lambda word: meant.get(word, word))
    classes = classes.as_whole_numbers() if options.known.isdisjoint(classes.words) else classes
    classes = _one_spelling(classes, cells, options)
    if cells.declared or cells.values is None:
        classes = _in_order(classes, cells.declared)
    rows, columns, values = _each_once(cells, classes, _values(cells, role, options), role)
    shape = (cells.count, len(classes.words))
    matrix: Any
    if role == "labels":
        matrix = LabelMatrix.from_cells(rows, columns, values, shape, _absent_labels(cells, options))
    elif role == "scores":
        absent, is_missing = np.full(cells.count, -np.inf), np.isnan(values)
        absent[np.asarray(cells.unknown_rows, np.intp)] = absent[rows[is_missing]] = np.nan
        kept = ~is_missing if is_missing.any() else slice(None)
        matrix = ScoreMatrix.from_cells(rows[kept], columns[kept], values[kept], shape, absent)
    else:
        require_memory(4 * shape[0] * shape[1], f"{cells.source} ({shape[0]:,} x {shape[1]:,})")
        matrix = np.zeros(shape, np.float32)
        matrix[rows, columns] = values
    found = NamedMatrix(matrix, cells.source, cells.ids, classes.words, listed=True, oriented=True)
    return replace(found, titles=titles or None, paths=paths, used={"absent", "empty"})


def _values(cells: Listed, role: Role, options: ReadOptions) -> NDArray:
    values = np.ones(len(cells.rows), np.int8) if cells.values is None else cells.values
    if role == "labels":
        return as_labels(values[:, None], lambda cell, _: cells.place(cell), cells.source, options)[:, 0]
    if role == "scores" and (missing := np.isnan(values)).any():
        has_score = np.bincount(cells.rows[~missing], minlength=cells.count) > 0
        if (stray := missing & has_score[cells.rows]).any():
            raise HmlcError(f"{cells.place(int(stray.argmax()))} has no score; give one or remove the line")
    return values.astype(np.float64 if role == "scores" else np.float32, copy=False)


def _each_once(cells: Listed, classes: Words, values: NDArray, role: Role) -> tuple[NDArray, ...]:
    """The rows, columns and values with no cell twice. Of two scores the higher counts, as in CAFA."""
    keys = cells.rows.astype(np.int64) * len(classes.words) + classes.codes
    ordered = np.sort(keys)
    is_first = np.r_[True, ordered[1:] != ordered[:-1]]
    if is_first.all():
        return cells.rows, classes.codes, values
    order = np.argsort(keys, kind="stable")
    values = values[order]
    differs = (values[1:] != values[:-1]) & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
    if len(clashes := order[1:][differs & ~is_first[1:]]):
        last = int(clashes.max())
        row = cells.ids[cells.rows[last]] if cells.ids else "its row"
        name = classes.words[classes.codes[last]]
        problem = f"{cells.place(last)} gives {row!r} a second, different value for {name!r}"
        if role != "scores":
            raise HmlcError(f"{problem}; keep one")
        log.warning("%s; kept the highest, as CAFA does (%s)", problem, counted(len(clashes), "such line"))
    kept = order[is_first]
    return cells.rows[kept], classes.codes[kept], np.fmax.reduceat(values, np.flatnonzero(is_first))


def _absent_labels(cells: Listed, options: ReadOptions) -> NDArray[np.int8]:
    """For each row, the label of the cells that are not listed."""
    absent = np.full(cells.count, options.absent_label, np.int8)
    unknown_rows = np.asarray(cells.unknown_rows, np.intp)
    is_empty = np.bincount(cells.rows, minlength=cells.count) == 0
    is_empty[unknown_rows] = False
    absent[is_empty], absent[unknown_rows] = options.empty_label, UNKNOWN
    if is_empty.any() and not options.empty and options.absent_label == NEGATIVE:
        meaning, other = "all negative", "unknown"
        if options.empty_label == UNKNOWN:
            meaning, other = "not yet labelled", "negative"
        rows = counted(is_empty.sum(), "row")
        log.info("%s: %s with no label taken as %s; see --empty %s", cells.source, rows, meaning, other)
    return absent


def _in_order(classes: Words, declared: Sequence[str]) -> Words:
    """The declared classes first, and the others sorted."""
    are_numbers = all(map(is_integer, classes.words))
    others = sorted(classes.words, key=lambda name: (int(name) if are_numbers else 0, name))
    names = list(dict.fromkeys([*declared, *others]))
    position = {name: at for at, name in enumerate(names)}
    return Words(np.array([position[word] for word in classes.words], np.int32)[classes.codes], names)


def _one_spelling(classes: Words, cells: Listed, options: ReadOptions) -> Words:
    """Spellings of one name become the usual one, unless a row has two of them or both are known classes."""
    names = classes.mapped(lambda word: words(word).removesuffix("."))
    if len(names.words) == len(classes.words):
        return classes
    name_of = np.empty(len(classes.words), np.intp)
    name_of[classes.codes] = names.codes
    rows, spellings = np.divmod(np.unique(cells.rows * np.int64(len(name_of)) + classes.codes), len(name_of))
    pairs, counts = np.unique(rows * len(name_of) + name_of[spellings], return_counts=True)
    are_two = set((pairs[counts > 1] % len(name_of)).tolist())
    uses, usual, changed = np.bincount(classes.codes), dict[int, str](), {}
    for at in sorted(
        range(len(uses)),
        key=lambda at: (classes.words[at] not in options.known, -uses[at], len(classes.words[at])),
    ):
        word, name = classes.words[at], int(name_of[at])
        if usual.setdefault(name, word) != word and name not in are_two and word not in options.known:
            changed[word] = usual[name]
    if changed:
        message = "%s: read %s as %s; to keep them apart, list both in --classes"
        log.info(message, cells.source, listing(changed, 3), listing(changed.values(), 3))
    return classes.mapped(lambda word: changed.get(word, word))


def _path_names(cells: Listed, options: ReadOptions) -> dict[str, str]:
    """A name for each class that is a path: its last step, or ``cat/other`` if that has two parents."""
    paths = [word for word in cells.classes.words if word.startswith(STEP)]
    if not paths:
        return {}
    known = options.known.difference(options.known_paths.values())
    parents = defaultdict(set)
    spelled_out = [STEP + name.replace("/", STEP) for name in known if "/" in name]
    for path in [*paths, *options.known_paths, *spelled_out]:
        above, _, step = fold(path).rpartition(STEP)
        parents[step].add(above)

    def name(path: str) -> str:
        whole, step = path[1:].replace(STEP, "/"), path.rpartition(STEP)[2]
        is_shared = len(parents[fold(step)]) > 1 and (step not in known or "" in parents[fold(step)])
        return options.known_paths.get(path, whole if whole in known or is_shared else step)

    names = {path: name(path) for path in paths}
    if kept := sorted(name for path, name in names.items() if not path.endswith(STEP + name)):
        log.info("%s: a name under two parents keeps its path: %s", cells.source, listing(kept))
    return names
