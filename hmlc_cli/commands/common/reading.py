"""The flags that settle what a user's file leaves ambiguous, for the commands that read such files."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from hmlc_cli.reading.options import ReadOptions

Meaning = Literal["negative", "unknown"]


def columns_option(text: str) -> Any:
    """An option that picks columns. Given twice, it picks those of both."""
    return typer.Option(metavar="COLUMNS", help=text)


@dataclass(frozen=True)
class TableFlags:
    """How to read a matrix of any kind. Each field is one of `ReadOptions`."""

    classes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The class names in order, for unnamed or numbered columns."),
    ] = None
    first_index: Annotated[
        int | None, typer.Option(min=0, max=1, metavar="0|1", help="The number of the first of --classes.")
    ] = None
    orientation: Annotated[
        Literal["rows", "columns"] | None,
        typer.Option(help="Where a matrix has its instances, if it fits either way round."),
    ] = None
    layout: Annotated[
        Literal["wide", "long", "list", "levels", "pairs"] | None,
        typer.Option(
            help="A column per class; id, class, value lines; a list of labels per row; a column per level; "
            "or class:score pairs."
        ),
    ] = None
    header: Annotated[
        bool | None,
        typer.Option("--header/--no-header", help="Whether a table starts with names.", show_default=False),
    ] = None
    delimiter: Annotated[
        str | None, typer.Option(metavar="CHAR", help="Between cells; also tab or space.")
    ] = None
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="The decimal mark.")] = None
    separator: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Between the labels in one cell; also space or none.")
    ] = None
    id_column: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of ids: a name, a position from 1, or none."),
    ] = None
    label_columns: Annotated[
        list[str] | None,
        columns_option("The columns of labels: names, positions, tag_* or FIRST..LAST, joined by commas."),
    ] = None
    score_columns: Annotated[
        list[str] | None, columns_option("The columns of predictions, written likewise.")
    ] = None
    ignore_columns: Annotated[list[str] | None, columns_option("Columns to leave out, written likewise.")] = (
        None
    )

    def options(self) -> "ReadOptions":
        """These flags for the readers, with the file of --classes read."""
        from hmlc_cli.reading.read import options_from_flags

        return options_from_flags(asdict(self))


@dataclass(frozen=True)
class LabelFlags(TableFlags):
    """Those, and what labels mean."""

    zeros: Annotated[Meaning, typer.Option(help="What a 0 or an absent label means.")] = "negative"
    absent: Annotated[
        Meaning | None,
        typer.Option(help="What a cell means that a list or long table leaves out. Default: as --zeros."),
    ] = None
    empty: Annotated[
        Meaning | None,
        typer.Option(help="What a row means that lists no label. Default: as --absent; with text, unknown."),
    ] = None
    minus_one: Annotated[Meaning | None, typer.Option(help="What a label of -1 means.")] = None
    label_xml: Annotated[
        str | None, typer.Option(metavar="FILE", help="Mulan's label file. Default: the one beside the ARFF.")
    ] = None
    evidence: Annotated[
        str | None,
        typer.Option(
            metavar="CODES", help="GAF: the evidence codes to keep, as in IDA,IMP, experimental or -IEA."
        ),
    ] = None
    gene_ids: Annotated[
        Literal["accession", "symbol"] | None,
        typer.Option(help="GAF: what names each row. Default: accession."),
    ] = None
    until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="GAF: keep the annotations up to this day, as 2020-12-31."),
    ] = None
