"""The choices that settle what a file leaves ambiguous."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from hmlc_cli.errors import listing
from hmlc_cli.hierarchy.matching import bare, fold
from hmlc_cli.matrices import NEGATIVE, UNKNOWN

if TYPE_CHECKING:
    from hmlc_cli.data.columns import Columns
    from hmlc_cli.reading.named import NamedMatrix

log = logging.getLogger(__name__)

Role = Literal["labels", "features", "scores"]
Meaning = Literal["negative", "unknown"]
Orientation = Literal["rows", "columns"]
Layout = Literal["wide", "long", "list", "levels", "pairs"]

COLUMN_FLAGS = ("id_column", "label_columns", "score_columns", "feature_columns", "ignore_columns")
TABLE_FLAGS = ("layout", "header", "delimiter", "decimal", "separator", *COLUMN_FLAGS)
_NAMES_A_FLAG = re.compile(r"--((no-)?header|layout|delimiter|decimal|separator|id-column)\b")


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
    sparse: bool = False  # `import` stores only the listed cells
    classes: Sequence[str] | None = None  # names the classes of a file that numbers them or has no header
    known_classes: Sequence[str] = ()  # names met elsewhere, as evidence of what is a class
    known_ids: Sequence[str] = ()  # the labels' ids, as evidence of which column holds the features'
    known_paths: Mapping[str, str] = field(default_factory=dict)  # the names that earlier files gave to paths
    columns: Columns | None = None  # the training rows', which further rows must have too
    features_beside_text: bool = False  # with `text`, features need not be named
    scope: str | None = None  # what `only_for` calls the file being read, if the command has others

    @cached_property
    def known(self) -> frozenset[str]:
        """Every name that is known to be a class's."""
        return frozenset((*(self.classes or ()), *self.known_classes))

    @cached_property
    def known_folded(self) -> frozenset[str]:
        return frozenset(fold(bare(name)) for name in self.known)

    @cached_property
    def named_columns(self) -> frozenset[str]:
        """The names that flags, or the training rows, give to columns."""
        names = [name for flag in (*COLUMN_FLAGS, "text") for name in (getattr(self, flag) or "").split(",")]
        names += self.columns.names if self.columns else []
        return frozenset(name for name in names if name.strip("-0123456789") and name != "none")

    @property
    def absent_label(self) -> int:
        """The code for a pair that a long table or a label list leaves out."""
        return NEGATIVE if (self.absent or self.zeros) == "negative" else UNKNOWN

    @property
    def empty_label(self) -> int:
        """The code for a row that lists no label. Among records of text, it is one not yet indexed."""
        meaning = self.empty or ("unknown" if self.text else self.absent or self.zeros)
        return NEGATIVE if meaning == "negative" else UNKNOWN

    def for_file(self, scope: str) -> ReadOptions:
        """The options for one of a command's several files."""
        spared = {} if self.only_for in (None, scope) else dict.fromkeys(TABLE_FLAGS)
        return replace(self, scope=scope, **spared)  # type: ignore[arg-type]

    def after(self, matrix: NamedMatrix) -> ReadOptions:
        """The options for a command's next file, once one has given names to classes and to paths."""
        known = [*self.known_classes, *(matrix.names or ())]
        return replace(self, known_classes=known, known_paths={**self.known_paths, **matrix.paths})

    def with_advice(self, message: str) -> str:
        """A reader's error, with what it takes to aim the table flags at one of several files."""
        if self.scope in (None, self.only_for) or not _NAMES_A_FLAG.search(message):
            return message
        if self.only_for:
            return f"{message}\n--only-for spares this file; drop it, or `hmlc import` the file first"
        return f"{message}\nunless the other files are laid out alike, add --only-for {self.scope}"

    def warn_unused(self, *matrices: NamedMatrix | None) -> None:
        """Name each flag that none of a command's files had a use for."""
        applied = {flag for matrix in matrices if matrix for flag in matrix.used}
        for flag in (*TABLE_FLAGS, "absent", "empty", "evidence", "gene_ids", "until", "label_xml"):
            if getattr(self, flag) is not None and flag not in applied and flag != "ignore_columns":
                name = "no-header" if getattr(self, flag) is False else flag.replace("_", "-")
                log.warning("--%s has no effect on these files, as they were read", name)
        ignored = [item.strip() for item in (self.ignore_columns or "").split(",") if item]
        if lost := [item for item in ignored if f"column {item}" not in applied]:
            log.warning("--ignore-columns: no file has the column %s", listing(lost))


DEFAULTS = ReadOptions()
