"""Reading a table strictly by its description."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats import codes, lists
from hmlc_cli.formats.cells import is_nested, literal, scored, vector
from hmlc_cli.formats.contents import Contents
from hmlc_cli.formats.entries import Pairs, as_content
from hmlc_cli.formats.levels import as_path, top_down
from hmlc_cli.formats.nominal import nominal_features
from hmlc_cli.formats.pairs import from_lists, from_pairs
from hmlc_cli.formats.rows import check_ids, row_splits, warn_ignored
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.table import CAFA_PREAMBLE, JOINT, Table, is_remark
from hmlc_cli.formats.tabular.describe import describe
from hmlc_cli.formats.tabular.description import Description
from hmlc_cli.formats.tabular.grid import Cells
from hmlc_cli.formats.tabular.parquet import ParquetTable
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)


def read_table(
    source: Source, role: Role, options: ReadOptions, with_inputs: bool = False
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels or scores, and the features with any text."""
    table = ParquetTable(source) if source.kind == "parquet" else Table(source, options.delimiter)
    found = describe(table, role, options, with_inputs)
    reader, values, inputs = _Reader(found, role, options), None, None
    ignored = [found.name(c) for c in sorted(found.ignored)]
    if found.values:
        read = {"wide": reader.wide, "long": reader.long, "list": reader.lists, "levels": reader.lists}
        taken = list(map(str, found.values + found.classes * (found.form != "long")))
        values = replace(
            read.get(found.form, reader.valued)(), taken=taken, unread=ignored, reading=found.told(role)
        )
    if found.has_inputs:
        inputs = replace(reader.inputs(), reading=found.told(role))
    warn_ignored(source.name, "column", ignored, with_inputs or role == "features")
    if skipped := [text[:40] for _, text in sorted(found.grid.skipped.items())]:
        plain = all(is_remark([text]) or text.startswith((*CAFA_PREAMBLE, "END")) for text in skipped)
        remedy = "" if plain or found.grid.header else "; --no-header keeps all but comments"
        message = f"{source.name}: skipped {counted(len(skipped), 'line')}: {listing(skipped)}{remedy}"
        log.log(logging.INFO if plain else logging.WARNING, "%s", message)
    return (None, values or inputs) if role == "features" else (values, inputs)


class _Reader:
    def __init__(self, found: Description, role: Role, options: ReadOptions) -> None:
        self.found, self.grid, self.table = found, found.grid, found.grid.table
        self.source, self.role, self.options = self.table.name, role, options

    def wide(self) -> NamedMatrix:
        chosen, about = self.found.values, self.found.about_rows
        names = self.found.names(chosen)
        if self.role == "labels":
            cells = self.grid.read(chosen, about, np.int8, codes.encode)
            codes.settle(cells.numbers, self.source, self.options)
        else:
            cells = self.grid.read(chosen, about, np.float64, codes.refuse_stray_nan)
        ids = self._ids(cells)
        return NamedMatrix(
            cells.numbers, self.source, ids.words if ids else None, names, split=self._splits(cells)
        )

    def long(self) -> NamedMatrix:
        cells = self.grid.read(self.found.values, self.found.classes + self.found.about_rows)
        ids, (classes, *names) = self._ids(cells, unique=False), (cells.texts[c] for c in self.found.classes)
        assert ids is not None
        matrix = from_pairs(
            self.source, ids, classes, cells.numbers[:, 0], self._placer(cells), self.role, self.options
        )
        firsts = np.unique(classes.codes, return_index=True)[1] if names else ()
        titles = {classes.words[classes.codes[i]]: names[0].words[names[0].codes[i]] for i in firsts}
        return replace(matrix, split=self._splits(cells), titles=titles or None)

    def lists(self) -> NamedMatrix:
        cells = self.grid.read([], self.found.values + self.found.about_rows)
        ids, parts = self._ids(cells, unique=False), [cells.texts[c] for c in self.found.values]
        rows, count = (ids.codes, len(ids.words)) if ids else self._row_numbers(cells)
        if self.found.form == "levels":
            if not self.options.layout:
                sizes = [len(part.words) for part in parts]
                parts = [parts[at] for at in top_down([*map(self.found.name, self.found.values)], sizes)]
            paths = TextColumn.of(map(JOINT.join, zip(*(part.cells() for part in parts), strict=True)))
            named, which = [[*filter(None, [as_path(row.split(JOINT))])] for row in paths.words], paths.codes
        else:
            distinct = TextColumn.stacked(parts)
            items = list(dict.fromkeys(item for word in distinct.words for item in word.split(JOINT)))
            which = distinct.codes
            one_each = len(which) > count or any(JOINT in word for word in distinct.words)
            split = dict(
                zip(items, lists.split_labels(items, self.source, self.options, one_each), strict=True)
            )
            if ids and max(map(len, split.values())) > 1:  # whole lists, so a second line is a slip
                self._ids(cells)
            named = [[name for item in word.split(JOINT) for name in split[item]] for word in distinct.words]
        if not any(named) and self.role == "labels" and not (self.options.classes or self.options.text):
            raise HmlcError(f"{self.source} names no class; check --delimiter and --label-columns")
        rows = np.resize(rows, len(which))
        matrix = from_lists(
            self.source, ids.words if ids else None, count, rows, named, which, self.role, self.options
        )
        return replace(matrix, split=self._splits(cells))

    def valued(self, features: int | None = None) -> NamedMatrix:
        """Rows with pairs or a vector in their cells: of labels or scores, or in a column of `features`."""
        chosen, role = (self.found.values, self.role) if features is None else ([features], "features")
        cells = self.grid.read([], chosen + self.found.classes + self.found.about_rows)
        ids, is_vector = self._ids(cells), features is not None or self.found.form == "vectors"
        contents = Contents(self.source, role, replace(self.options, layout="wide", orientation=None))
        numbers = ids.codes if ids else self._row_numbers(cells)[0]
        classes = [cells.texts[c].cells() for c in self.found.classes]
        for i, parts in enumerate(zip(*(cells.texts[c].cells() for c in chosen), strict=True)):
            place, cell = self.table.place(cells.lines[i]), JOINT.join(filter(None, parts))
            while len(contents.places) < numbers[i]:
                contents.add(None if is_vector else [], place)
            if cell in ("?", "NA") or not cell:
                contents.add(None if cell or is_vector else [], place)
            elif is_vector:
                contents.add_vector(vector(cell), place)
            else:
                contents.add(self._pairs(cell, classes[0][i] if classes else None, place), place)
        return replace(contents.matrix(ids, listed=not is_vector), split=self._splits(cells), oriented=True)

    def inputs(self) -> NamedMatrix:
        """The numeric features, then any vectors, then the nominal ones, one-hot; and the text."""
        found, source = self.found, self.source
        cells = self.grid.read(found.features, found.nominal + found.text + found.about_rows, np.float32)
        blocks, names = [cells.numbers], found.names(found.features) or [*map(found.name, found.features)]
        for c in found.embedded:
            vectors = self.table.vectors(c) if isinstance(self.table, ParquetTable) else None
            blocks.append(self.valued(c).values if vectors is None else vectors)
            names += [f"{found.name(c)}[{i}]" for i in range(blocks[-1].shape[1])]
        if found.nominal:
            log.info(
                "%s: made a feature of each value of %s", source, listing(map(found.name, found.nominal))
            )
        for c in found.nominal:
            block, levels = nominal_features(cells.texts[c], source, self.options)
            blocks.append(block)
            names += [f"{found.name(c)}={level}" for level in levels]
        text = [*map("\n".join, zip(*(cells.texts[c].cells() for c in found.text), strict=True))] or None
        ids, is_plain = self._ids(cells), len(blocks) == 1 and not text
        return NamedMatrix(
            blocks[0] if is_plain else np.hstack(blocks),
            source,
            ids.words if ids else None,
            names if self.grid.header or not is_plain else None,
            oriented=not is_plain,
            split=self._splits(cells),
            text=text,
        )

    def _pairs(self, cell: str, classes: str | None, place: str) -> object:
        if classes is not None:
            numbers = vector(cell)
            splits = (literal(classes), *(classes.split(mark) for mark in (";", "|", ",", None)))
            if names := next((names for names in splits if names and len(names) == len(numbers)), None):
                return Pairs(names, numbers)
        elif re.fullmatch(r"\[\]|\{\}", cell) or is_nested(cell):
            with suppress(LookupError, TypeError):
                if isinstance(content := as_content(literal(cell), self.role), Pairs) or not content:
                    return content
        elif pairs := scored(cell):
            return Pairs(*zip(*pairs, strict=True))
        shown = cell.replace(JOINT, " ")[:60]
        raise HmlcError(f"{place}: {shown!r} does not give each class one number; correct it")

    def _row_numbers(self, cells: Cells) -> tuple[NDArray, int]:
        """With no id and no other column to mark it, a row with no labels is a blank line."""
        rows, found = np.arange(len(cells.lines)), self.found
        if (
            not self.table.is_typed
            and len(found.values) == self.grid.width
            and (not self.grid.header or self.grid.width == 1)
        ):
            skipped = sorted(line for line in self.grid.skipped if line >= found.first_line)
            rows = cells.lines - found.first_line - np.searchsorted(skipped, cells.lines)
        return rows, int(rows[-1]) + 1

    def _placer(self, cells: Cells) -> Callable[[int], str]:
        return lambda row: self.table.place(cells.lines[row])

    def _ids(self, cells: Cells, unique: bool = True) -> TextColumn | None:
        if self.found.id is None:
            return None
        return check_ids(cells.texts[self.found.id], self._placer(cells), self.table.source, unique)

    def _splits(self, cells: Cells) -> NDArray[np.uint8] | None:
        if (split := self.found.split) is None:
            return None
        ids = None if self.found.id is None else cells.texts[self.found.id]
        return row_splits(
            cells.texts[split], ids, lambda row: f"{self._placer(cells)(row)}, {self.grid.column(split)}"
        )
