"""The flags that settle what a user's file leaves ambiguous, for the commands that read such files."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from hmlc_cli.commands.common.options import option

if TYPE_CHECKING:
    from hmlc_cli.reading.options import ReadOptions

Meaning = Literal["negative", "unknown"]


@dataclass(frozen=True)
class TableFlags:
    """How to read a matrix of any kind. Each field is one of `ReadOptions`."""

    classes: str | None = option(None, "The class names in order, for unnamed or numbered columns.", "FILE")
    first_index: int | None = option(None, "The number of the first of --classes.", "0|1", min=0, max=1)
    orientation: Literal["rows", "columns"] | None = option(
        None, "Where a matrix has its instances, if it fits either way round."
    )
    layout: Literal["wide", "long", "list", "levels", "pairs"] | None = option(
        None,
        "A column per class; id, class, value lines; a list of labels per row; a column per level; "
        "or class:score pairs.",
    )
    header: bool | None = option(None, "Whether a table starts with names.", show_default=False)
    delimiter: str | None = option(None, "Between cells; also tab or space.", "CHAR")
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark.")
    separator: str | None = option(None, "Between the labels in one cell; also space or none.", "TEXT")
    id_column: str | None = option(None, "The column of ids: a name, a position from 1, or none.", "COLUMN")
    label_columns: list[str] | None = option(
        None, "The columns of labels: names, positions, tag_* or FIRST..LAST, joined by commas.", "COLUMNS"
    )
    score_columns: list[str] | None = option(None, "The columns of predictions, written likewise.", "COLUMNS")
    ignore_columns: list[str] | None = option(None, "Columns to leave out, written likewise.", "COLUMNS")

    def options(self) -> "ReadOptions":
        """These flags for the readers, with the file of --classes read."""
        from hmlc_cli.reading.read import options_from_flags

        return options_from_flags(asdict(self))


@dataclass(frozen=True)
class LabelFlags(TableFlags):
    """Those, and what labels mean."""

    zeros: Meaning = option("negative", "What a 0 or an absent label means.")
    absent: Meaning | None = option(
        None, "What a cell means that a list or long table leaves out. Default: as --zeros."
    )
    empty: Meaning | None = option(
        None, "What a row means that lists no label. Default: as --absent; with text, unknown."
    )
    minus_one: Meaning | None = option(None, "What a label of -1 means.")
    label_xml: str | None = option(None, "Mulan's label file. Default: the one beside the ARFF.", "FILE")
    evidence: str | None = option(
        None, "GAF: the evidence codes to keep, as in IDA,IMP, experimental or -IEA.", "CODES"
    )
    gene_ids: Literal["accession", "symbol"] | None = option(
        None, "GAF: what names each row. Default: accession."
    )
    until: str | None = option(None, "GAF: keep the annotations up to this day, as 2020-12-31.", "DATE")
