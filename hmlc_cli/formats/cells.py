"""A whole table's numbers and text, parsed a block at a time by NumPy's C reader where it can be."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.formats.codes import Place
from hmlc_cli.formats.numbers import AmbiguousNumber, Numbers
from hmlc_cli.formats.table import BLANKS, Row, Table, tidy
from hmlc_cli.formats.text import open_text

_BLOCK_CHARACTERS = 1 << 21
_BLOCK_CELLS = 1 << 18


class Vocabulary(dict[str, int]):
    """Numbers the distinct texts of a column by first appearance; `words` lists them."""

    def __init__(self) -> None:
        self.words: list[str] = []

    def __missing__(self, word: str) -> int:
        self[word] = code = len(self.words)
        self.words.append(word)
        return code

    def encode(self, words: Iterable[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, words), np.int32)


@dataclass(frozen=True)
class TextColumn:
    """A column whose i-th cell is ``words[codes[i]]``."""

    codes: NDArray[np.int32]
    words: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> "TextColumn":
        vocabulary = Vocabulary()
        return cls(vocabulary.encode(cells), vocabulary.words)

    def mapped(self, change: Callable[[str], str]) -> "TextColumn":
        """The column with every word changed; words that become equal merge."""
        words = list(map(change, self.words))
        if words == self.words:
            return self
        merged = TextColumn.of(words)
        return TextColumn(merged.codes[self.codes], merged.words)


@dataclass(frozen=True)
class Cells:
    """The columns that were asked for, and the line of each row."""

    numbers: NDArray
    texts: dict[int, TextColumn]
    lines: NDArray[np.int64]


@dataclass(frozen=True)
class Grid:
    """Where a table's data rows start, and what to call and how to read their columns."""

    table: Table
    start: int
    width: int
    header: list[str] | None
    decimal: str | None

    def column(self, index: int) -> str:
        """A column's name for a message."""
        return (
            f"column {self.header[index]!r}" if self.header and self.header[index] else f"column {index + 1}"
        )

    def read(
        self,
        numbers: Sequence[int],
        texts: Sequence[int],
        dtype: DTypeLike = np.float64,
        finish: Callable[[NDArray, Place], NDArray] | None = None,
    ) -> Cells:
        """Read the given columns, `numbers` ascending. `finish` checks or packs each block of numbers."""
        vocabularies = {column: Vocabulary() for column in texts}
        codes: dict[int, list[NDArray[np.int32]]] = {column: [] for column in texts}
        all_lines = []
        values = None
        for lines, block, words in _Parser(self, numbers, texts, np.dtype(dtype)).blocks():
            if finish:
                block = finish(block, self._placer(lines, numbers))
            if values is None:
                values = np.array(block, order="C")
            else:  # realloc grows a large array without copying it, where a concatenation would hold two
                values.resize((len(values) + len(block), len(numbers)), refcheck=False)
                values[-len(block) :] = block
            for column, cells in zip(texts, words, strict=True):
                codes[column].append(vocabularies[column].encode(cells))
            all_lines.append(lines)
        if values is None:
            raise HmlcError(f"{self.table.name} has a header but no rows")
        columns = {c: TextColumn(np.concatenate(codes[c]), vocabularies[c].words).mapped(tidy) for c in texts}
        return Cells(values, columns, np.concatenate(all_lines))

    def _placer(self, lines: NDArray[np.int64], numbers: Sequence[int]) -> Place:
        return lambda row, column: f"{self.table.place(lines[row])}, {self.column(numbers[column])}"


_Block = tuple[NDArray[np.int64], NDArray, list[list[str]]]  # lines, numbers, each text column


class _Parser:
    """Tries, on each block: plain numbers in C; the C splitter with `Numbers`; then row by row.

    Only the last forgives untidy rows and words the errors.
    """

    def __init__(self, grid: Grid, numbers: Sequence[int], texts: Sequence[int], dtype: np.dtype) -> None:
        self.grid, self.table = grid, grid.table
        self.numbers, self.texts, self.dtype = list(numbers), list(texts), dtype
        self.values = Numbers(grid.decimal)
        fields: list[tuple] = []
        self.runs = []  # a run of number columns is one field, so that it comes out as one array
        for is_number, group in groupby(range(grid.width), set(numbers).__contains__):
            run = list(group)
            if is_number:
                fields.append((str(run[0]), dtype, (len(run),)))
                self.runs.append(str(run[0]))
            else:
                fields += [(str(column), object if column in texts else "U1") for column in run]
        self.record = np.dtype(fields)

    def blocks(self) -> Iterator[_Block]:
        if self.table.is_sheet:
            rows = self.table.rows(self.grid.start)
            while batch := list(islice(rows, 1 + _BLOCK_CELLS // self.grid.width)):
                yield self._by_row(batch)
            return
        for first, lines, text in self._chunks():
            block = self._at_once(first, lines, text) or self._by_row(self.table.split(lines, first))
            if len(block[0]):
                yield block

    def _chunks(self) -> Iterator[tuple[int, list[str], str]]:
        with open_text(self.table.source) as stream:
            first = 1 + sum(1 for _ in islice(stream, self.grid.start - 1))
            while lines := stream.readlines(_BLOCK_CHARACTERS):
                text = "".join(lines)
                open_quote = '"' in text and text.count('"') % 2
                while open_quote and (line := stream.readline()):  # a cell may span lines
                    lines.append(line)
                    open_quote ^= line.count('"') % 2
                yield first, lines, text
                first += len(lines)

    def _at_once(self, first: int, lines: list[str], text: str) -> _Block | None:
        delimiter = self.table.delimiter
        if '"' in text and (f'{delimiter} "' in text or text.count('"') % 2):
            return None
        records = None
        if self.grid.decimal != "comma":
            records = self._load(lines)
        elif delimiter != "," and "." not in text:
            records = self._load_with_points(lines)
        if records is None:
            records = self._load(lines, dict.fromkeys(self.numbers, self.values.__getitem__))
        if records is None:
            return None
        numbered = np.arange(first, first + len(lines))
        if len(records) != len(lines):
            numbered = numbered[[line != "\n" for line in lines]]
        parts = [records[run] for run in self.runs] or [np.empty((len(records), 0), self.dtype)]
        values = parts[0] if len(parts) == 1 else np.hstack(parts)
        words = [records[str(column)].tolist() for column in self.texts]
        if len(records) != len(numbered) or self._has_blank_row(values, words):
            return None
        return numbered, values, words

    def _load_with_points(self, lines: list[str]) -> NDArray | None:
        records = self._load([line.replace(",", ".") for line in lines])
        if records is not None:
            for column in map(str, self.texts):  # the block had no point, so each one was a comma
                records[column] = [word.replace(".", ",") for word in records[column]]
        return records

    def _load(self, lines: list[str], converters: dict | None = None) -> NDArray | None:
        delimiter = None if self.table.delimiter == BLANKS else self.table.delimiter
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # about blank lines
            return np.loadtxt(lines, self.record, None, delimiter, converters, ndmin=1, quotechar='"')
        return None

    @staticmethod
    def _has_blank_row(values: NDArray, words: list[list[str]]) -> bool:
        empty = np.flatnonzero(np.isnan(values).all(axis=1))
        if not len(empty) or not words:
            return bool(len(empty))
        return not all(map(str.strip, words[0]))

    def _by_row(self, rows: Iterable[Row]) -> _Block:
        lines, values, words = [], [], []
        for line, cells in rows:
            if len(cells) != self.grid.width or cells[0][:1] == "#":
                if _is_remark(cells, self.grid.width):
                    continue
                cells = self._fit(line, cells)
            if cells == self.grid.header:  # files joined with cat repeat it
                continue
            try:
                values.append([self.values[cells[column]] for column in self.numbers])
            except ValueError:
                raise self._not_a_number(line, cells) from None
            lines.append(line)
            words.append([cells[column] for column in self.texts])
        with np.errstate(over="ignore"):
            block = np.array(values, self.dtype).reshape(len(lines), len(self.numbers))
        return np.array(lines, np.int64), block, [list(column) for column in zip(*words, strict=True)]

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width = self.grid.width
        unnamed_rest = bool(self.grid.header and not any(self.grid.header[len(cells) :]))
        if any(cells[width:]) or (len(cells) < width and not self.table.is_sheet and not unnamed_rest):
            model = "the header has" if self.grid.header else "the other rows have"
            raise HmlcError(
                f"{self.table.place(line)} has {counted(len(cells), 'cell')} where {model} {width}; "
                "add or remove cells, and quote any that holds the delimiter"
            )
        return (cells + [""] * width)[:width]

    def _not_a_number(self, line: int, cells: list[str]) -> HmlcError:
        for column in self.numbers:
            place = f"{self.table.place(line)}, {self.grid.column(column)}: {cells[column][:40]!r}"
            try:
                self.values[cells[column]]
            except AmbiguousNumber:
                return HmlcError(f"{place} has a decimal or a thousands comma; pass --decimal comma or point")
            except ValueError:
                break
        return HmlcError(f"{place} is not a number; correct it, or skip the column with --ignore-columns")


def _is_remark(cells: list[str], width: int) -> bool:
    """A comment, or the last line of a CAFA submission."""
    return cells == ["END"] or (cells[0][:1] == "#" and (len(cells) != width or not any(cells[1:])))
