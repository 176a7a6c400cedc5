"""CSV, TSV and other delimited text. Arrow parses each regular block of lines, and `csv` any other."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.limits import LINE_BYTES
from hmlc_cli.reading.opening import Source, open_text
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.table import GUARDED, INVISIBLE, Table, columns_of, numbered, tidy
from hmlc_cli.reading.words import JOINT
from hmlc_cli.resources import require_memory, thread_count

log = logging.getLogger(__name__)

BLANKS = " "  # as a delimiter: any run of spaces and tabs
BLOCK_CHARACTERS = 1 << 22
_SAMPLE_LINES = 50  # that settle the delimiter
_FIRST_ROWS, _FIRST_CELLS = 25, 50_000  # that settle the width
_PEAK = 3  # x the cells, once they have their line numbers and have become a matrix
_BYTES_PER_COLUMN = 4096  # Arrow's cost for a column of a block, beside its cells
_COMMENT = r"#(\s|#|$)|// |```"
_PHRASE = re.compile(r"#\S* [^# ]")  # "#made today", unlike "#3" or "#cat #dog"
_CAFA_START = re.compile(r"AUTHOR\s.*\n+MODEL\s")
_CAFA = r"(AUTHOR|MODEL|KEYWORDS|ACCURACY)(\s|$)|END$"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;]*\n')
_ENCLOSED = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+"(?![^\s,;|])|^\[[^\[\]\n]*\]$', re.M)

_Row = tuple[int, list[str]]  # its line, and its cells
_Block = tuple[pa.Table, NDArray]  # the cells, and each row's line

csv.field_size_limit(LINE_BYTES)


def matches(source: Source, options: ReadOptions) -> bool:
    return True


def parse(source: Source, options: ReadOptions) -> Table:
    with open_text(source) as stream:
        reader = _Reader(source, stream, options.delimiter)
        blocks = []
        for block in reader.blocks():
            blocks.append(block)
            require_memory(_PEAK * pa.total_allocated_bytes(), f"{source.name} (over {reader.line:,} lines)")
    if skipped := [" ".join(words).strip()[:40] for words in reader.comments.values()]:
        log.info("%s: skipped %s: %s", source.name, counted(len(skipped), "comment"), listing(skipped))
    cells, lines = zip(*blocks, strict=True)
    table = Table(source.name, pa.concat_tables(cells), np.concatenate(lines), used={"delimiter"})
    return replace(table, delimiter=reader.delimiter, comments=reader.comments)


def find_delimiter(text: str, suffix: str) -> str:
    """The rule of man/formats.md, for the first lines of a file. With no delimiter, a line is one cell."""
    text = text.removeprefix('"x"\n')  # R's heading over a vector, whose rows have names
    lines = [line for line in _ENCLOSED.sub("x", text).split("\n") if line.strip()]
    marks = [mark for mark in ",;|" if any(mark in line for line in lines)]
    tabbed = sum("\t" in line for line in lines)
    if 2 * tabbed > len(lines) or (tabbed and not marks and "\t" in lines[0].strip()):
        return "\t"
    if marks and all(sum(mark in line for line in lines) <= tabbed for mark in marks):
        return "\t"
    if suffix not in (".csv", ".tsv") and _are_spaced(lines, bool(marks)):
        return BLANKS

    def rank(mark: str) -> tuple[int, int, int]:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        firsts = (re.search("[,;|]", re.sub(r"^[-\d.]+,\d+(?![\d.])", "", line)) for line in lines)  # not 0,5
        return counts.total(), max(counts.values()), sum(bool(at and at[0] == mark) for at in firsts)

    return max(marks, key=rank, default="\t")


def _are_spaced(lines: list[str], has_marks: bool) -> bool:
    """Whether all lines have blanks and none a mark, or most are an id, a blank and a word that recurs."""
    if not has_marks and all(len(line.split()) > 1 for line in lines):
        return True
    uses = Counter(word for line in lines for word in set(re.split(r"[\s,;|:]+", line.strip())))
    starts = [found for line in lines if (found := re.match(r"\s*([^\s,;|:]+)\s+([^\s,;|:]+)", line))]
    return 2 * sum(uses[found[1]] == 1 < uses[found[2]] for found in starts) > len(lines)


class _Reader:
    """One pass over the text. Its first lines settle the delimiter and the table's width."""

    def __init__(self, source: Source, stream: TextIO, delimiter: str | None) -> None:
        self.name, self.stream = source.name, stream
        self.line, self.width = 1, 0  # the next line; the usual number of cells
        self.comments: dict[int, list[str]] = {}
        self.is_cafa = bool(_CAFA_START.match(source.start))
        self.comment = re.compile(f"{_COMMENT}|{_CAFA}" if self.is_cafa else _COMMENT)
        if hint := _EXCEL_HINT.match(source.start):
            delimiter, self.line = delimiter or hint[1], 2
            stream.readline()
        sample = [line for line in source.start.split("\n") if line.strip() and not self.comment.match(line)]
        self.delimiter = delimiter or find_delimiter("\n".join(sample[:_SAMPLE_LINES]), source.suffix)
        self.tabs = sample[0].count("\t") if sample else 0

    def blocks(self) -> Iterator[_Block]:
        rows: list[_Row] = []
        while len(rows) < _FIRST_ROWS and sum(len(cells) for _, cells in rows) < _FIRST_CELLS:
            if not (line := self.stream.readline()):
                break
            rows += self._split([line])
            while rows and self.comment.match(rows[0][1][0]):  # at the top, even one with all the cells
                self._skip(*rows.pop(0))
        if not rows:
            raise HmlcError(f"{self.name} is empty")
        widths = Counter(len(cells) for _, cells in rows if not self.comment.match(cells[0]))
        self.width = max(widths, key=lambda width: (width > 1, widths[width], width))
        require_memory(self.width * _BYTES_PER_COLUMN, f"{self.name} ({self.width:,} columns)")
        yield self._block(rows)
        while text := self.stream.read(BLOCK_CHARACTERS * min(1 + self.width // 250, 8)):
            text += self.stream.readline()
            yield self._by_arrow(text) or self._block(self._split(text.removesuffix("\n").split("\n")))

    def _by_arrow(self, text: str) -> _Block | None:
        """The rows, if each is one line with the usual number of cells, and none needs special care."""
        if '"' in text:
            last = text[text.rfind("\n", 0, -1) + 1 :]
            if self.delimiter == BLANKS or ' "' in text or last.count('"') % 2:
                return None
        if JOINT in text or ("'" in text and GUARDED.search(text)):
            return None
        if self.delimiter == BLANKS:
            text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
        data, names = text.encode(), [str(number + 1) for number in range(self.width)]
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
        try:
            columns = arrow_csv.read_csv(
                pa.py_buffer(data),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=thread_count() > 1, block_size=len(data) // 4 + (1 << 20)
                ),
                arrow_csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            ).columns
        except ValueError:
            return None
        if not text.isascii() or any(space in text for space in " \t\x1a".replace(self.delimiter, "")):
            columns = [pc.utf8_trim(column, INVISIBLE) for column in columns]
        may_comment = self.is_cafa or any(mark in text for mark in "#/`")
        if len(columns[0]) != count or (may_comment and self._has_comment(columns[0])):
            return None
        cells, lines = numbered(columns), np.arange(self.line, self.line + count)
        self.line += count
        if pc.min(pc.binary_length(columns[0])).as_py():
            return cells, lines
        filled = sum(pc.binary_length(column).to_numpy() for column in columns) > 0
        return cells.filter(filled), lines[filled]

    def _has_comment(self, firsts: pa.ChunkedArray) -> bool:
        pattern = f"^({self.comment.pattern}|{_PHRASE.pattern})"
        return pc.any(pc.match_substring_regex(firsts, pattern)).as_py()

    def _split(self, lines: list[str]) -> list[_Row]:
        """The rows that start on these lines and are not blank. A quoted cell may run on past the lines."""
        taken: list[str] = []  # the lines of the row being read, and "" at the end of the file

        def feed() -> Iterator[str]:
            for text in chain(lines, iter(self.stream.readline, "")):
                taken.append(text.removesuffix("\n") + "\n")
                yield text.strip().replace("\t", " ") if self.delimiter == BLANKS else taken[-1]
            taken.append("")

        rows, end = [], self.line + len(lines)
        try:
            for cells in csv.reader(feed(), delimiter=self.delimiter, skipinitialspace=True):
                parts = [cells] if len(taken) == 1 else self._across_lines(taken, cells)
                rows += [(line, list(map(tidy, part))) for line, part in enumerate(parts, self.line)]
                self.line += len(taken)
                taken.clear()
                if self.line >= end:
                    break
        except csv.Error as error:
            raise HmlcError(f"{self.name}, line {self.line} cannot be split into cells: {error}") from None
        return [(line, cells) for line, cells in rows if any(cells)]

    def _across_lines(self, lines: list[str], cells: list[str]) -> list[list[str]]:
        """A row with a quoted line break; or whole rows of a TSV file, which need not quote its text."""
        rows = [line.split("\t") for line in lines if line]
        if self.delimiter == "\t" and all(len(row) == self.tabs + 1 > 1 for row in rows):
            return rows
        if not lines[-1]:
            raise HmlcError(
                f'{self.name}, line {self.line}: a quotation mark (") is never closed; close or remove it'
            )
        return [cells]

    def _block(self, rows: Iterable[_Row]) -> _Block:
        kept = {}
        for line, cells in rows:
            if self._is_comment(cells):
                self._skip(line, cells)
            else:
                kept[line] = cells
        require_memory(16 * len(kept) * self.width, f"{self.name} ({self.width:,} columns)")
        return numbered(columns_of([*kept.values()], self.width)), np.array([*kept], np.int64)

    def _is_comment(self, cells: list[str]) -> bool:
        """A row that has all its cells is data, whatever it starts with."""
        if not any(cells[1:]):
            return bool(self.comment.match(cells[0]) or _PHRASE.match(cells[0]))
        is_whole = len(cells) == self.width and self.delimiter != BLANKS
        return not is_whole and bool(self.comment.match(cells[0]))

    def _skip(self, line: int, cells: list[str]) -> None:
        first = cells[0].lstrip("#/` ")
        self.comments[line] = cells[1:] if not first and self.delimiter == BLANKS else [first, *cells[1:]]
