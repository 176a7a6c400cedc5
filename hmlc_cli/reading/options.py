"""The choices that settle what a file leaves ambiguous."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from hmlc_cli.data.codes import NEGATIVE, UNKNOWN
from hmlc_cli.errors import listing

log = logging.getLogger(__name__)

Role = Literal["labels", "features", "scores"]
Meaning = Literal["negative", "unknown"]
Orientation = Literal["rows", "columns"]
Layout = Literal["wide", "long", "list", "levels", "pairs"]

COLUMN_FLAGS = ("id_column", "label_columns", "score_columns", "feature_columns", "ignore_columns")
TABLE_FLAGS = ("layout", "header", "delimiter", "decimal", "separator", *COLUMN_FLAGS)


@dataclass(frozen=True)
class ReadOptions:
    """Each field down to `classes` is the flag of the same name, and error messages ask for it as such."""

    zeros: Meaning = "negative"  # what a 0 or an absent label says
    absent: Meaning | None = None  # what an absent label says, if not the same
    empty: Meaning | None = None  # what a row with an empty list of labels says, if not the same
    minus_one: Meaning | None = None  # what a label of -1 says
    orientation: Orientation | None = None  # where an array has its instances
    layout: Layout | None = None
    header: bool | None = None
    delimiter: str | None = None  # between the cells of a text table
    decimal: Literal["point", "comma"] | None = None
    separator: str | None = None  # between the labels in one cell; also "space" or "none"
    id_column: str | None = None  # a name, a position from 1, or "none"
    label_columns: str | None = None  # names, patterns or ranges, joined by commas
    score_columns: str | None = None
    feature_columns: str | None = None
    ignore_columns: str | None = None
    text: str | None = None  # the columns of text to keep
    only_for: str | None = None  # the one of a command's files that `TABLE_FLAGS` describe
    label_xml: str | None = None  # Mulan's list of labels
    evidence: str | None = None  # the evidence codes to keep of a GAF file
    gene_ids: Literal["accession", "symbol"] | None = None  # what names the rows of a GAF file
    until: str | None = None  # the last date to keep of a GAF file
    first_index: int | None = None  # the number of the first class, where classes are numbered
    sparse: bool = False  # a matrix of listed cells stays sparse
    classes: Sequence[str] | None = None  # names the classes of a file that numbers them or has no header
    known_classes: Sequence[str] = ()  # names met elsewhere, as evidence of what is a class
    known_paths: Mapping[str, str] = field(default_factory=dict)  # the names that earlier files gave to paths
    scope: str | None = None  # what `only_for` calls the file being read, if the command has others
    paths: dict[tuple[str, ...], str] | None = None  # the names that a command's files gave to paths
    heeded: set[str] = field(default_factory=set, compare=False)  # the flags that some file had a use for

    @cached_property
    def known(self) -> frozenset[str]:
        """Every name that is known to be a class's."""
        return frozenset((*(self.classes or ()), *self.known_classes))

    @property
    def absent_label(self) -> int:
        """The code for a pair that a long table or a label list leaves out."""
        return NEGATIVE if (self.absent or self.zeros) == "negative" else UNKNOWN

    @property
    def empty_label(self) -> int:
        """The code for a row that lists no label. Among records of text, it is one not yet indexed."""
        meaning = self.empty or ("unknown" if self.text else self.absent or self.zeros)
        return NEGATIVE if meaning == "negative" else UNKNOWN

    def without_layout(self) -> "ReadOptions":
        """These options less the ones that describe one table."""
        return replace(self, **dict.fromkeys(TABLE_FLAGS))  # type: ignore[arg-type]

    def for_file(self, scope: str) -> "ReadOptions":
        """The options for one of a command's several files."""
        return replace(self if self.only_for in (None, scope) else self.without_layout(), scope=scope)

    def for_scores(self) -> "ReadOptions":
        """Where the flags describe only a file of scores, --label-columns names its columns too."""
        if self.score_columns or not self.label_columns or self.scope != self.only_for:
            return self
        self.heeded.add("label_columns")
        return replace(self, score_columns=self.label_columns, label_columns=None)

    def with_advice(self, message: str) -> str:
        """A reader's error, with what it takes to aim the table flags at one of several files."""
        if self.scope is None or self.only_for == self.scope:
            return message
        if re.search(r"--((no-)?header|layout|delimiter|decimal|separator|id-column)\b", message):
            if self.only_for:
                return f"{message}\n--only-for spares this file; drop it, or `hmlc import` the file first"
            return f"{message}\nunless the other files are laid out alike, add --only-for {self.scope}"
        if any(getattr(self, flag) is not None for flag in ("layout", "header", "delimiter", "id_column")):
            return f"{message}\nif the flags describe another of the files, say which with --only-for"
        return message

    def warn_unheeded(self) -> None:
        """Once all files are read, name each flag that none of them had a use for."""
        flags = [*TABLE_FLAGS, "absent", "empty", "evidence", "label_xml"]
        idle = [flag for flag in flags if getattr(self, flag) is not None and flag not in self.heeded]
        for flag in idle:
            if flag != "ignore_columns":
                name = "no-header" if getattr(self, flag) is False else flag.replace("_", "-")
                log.warning("--%s has no effect on these files, as they were read", name)
        if lost := [
            item
            for item in (self.ignore_columns or "").split(",")
            if item and f"column {item}" not in self.heeded
        ]:
            log.warning("--ignore-columns: no file has the column %s", listing(lost))


DEFAULTS = ReadOptions()
