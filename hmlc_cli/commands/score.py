"""`hmlc score`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import typer

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import (
    HierarchyOption,
    Output,
    Rename,
    check_inputs,
    parse_pairs,
    parse_threshold,
)
from hmlc_cli.commands.common.reading import LabelFlags
from hmlc_cli.commands.common.results import write_json, write_tsv
from hmlc_cli.commands.common.streams import text_output
from hmlc_cli.errors import UsageError
from hmlc_cli.files import check_writable
from hmlc_cli.workflows.scoring.settings import Settings


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="PREDICTIONS", help="The scores to grade; - or nothing is stdin.", show_default=False
        ),
    ] = "-",
    output: Output = "-",
    truth: Annotated[
        str | None, typer.Option(metavar="FILE", help="The true labels. Default: the data file's /truth.")
    ] = None,
    hierarchy: HierarchyOption = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Classes to leave out.")] = None,
    metrics: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The metrics for every group; see above.")
    ] = None,
    earlier: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="An earlier release of the truth: grade only what was gained since."
        ),
    ] = None,
    threshold: Annotated[
        str | None,
        typer.Option(
            metavar="T|stored",
            help="The least probability that predicts a class, or the file's own rule. Default: 0.5.",
        ),
    ] = None,
    train_labels: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Labels for the baseline and the weights. Default: the data file's."
        ),
    ] = None,
    form: Annotated[Literal["table", "json", "tsv"], typer.Option("--format", help="The layout.")] = "table",
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Mark the result for `hmlc compare`. Repeatable."),
    ] = None,
    rename: Rename = None,
    *,
    given: Annotated[dict[str, Any], Flags(Settings)],
    flags: LabelFlags,
    truth_orientation: Annotated[
        Literal["rows", "columns"] | None, typer.Option(help="The same for the truth.")
    ] = None,
    only_for: Annotated[
        Literal["predictions", "truth"] | None,
        typer.Option(help="Apply the flags from --layout to --ignore-columns to one file, not both."),
    ] = None,
) -> None:
    """Grade any model's predictions, beside the label-frequency baseline.

    Predictions and truth may each be a data file, FILE.h5:/PATH, .npy, .npz, .mat, a wide or long table, a
    label list or JSON Lines. Rows are matched by id and classes by name. The ancestors of a true class
    are true too, unless --assigned, and unknown cells are left out. Results cover all classes, the leaves,
    each level and each namespace.

    The default metrics are ap, top5_accuracy, auprc and auprc_macro, and over all classes also ahl,
    violations, h_precision, h_recall, h_f1, fmax and smin. --metrics takes those, and precision@K,
    recall@K, f1@K, ndcg@K, psp@K, psndcg@K, topK_accuracy, precision_micro, recall_micro, f1_micro, f1_macro,
    f1_weighted, answered, answer_precision, answer_depth, calibration_error, roc_auc, roc_auc_macro,
    hamming_loss, confusions, fmax_weighted, smin_weighted, fmax_threshold and smin_threshold, or the words
    default and all.

    Examples:
      hmlc example digits | hmlc knn-graph | hmlc solve-mlmg -o solved.h5
      hmlc score solved.h5 --metrics ap,precision@3,f1_micro --bootstrap 200
      hmlc score solved.h5 --format json --tag method=mlmg -o result.json
    """
    from hmlc_cli.reading.vocabularies.load import load_hierarchy
    from hmlc_cli.workflows.scoring.inputs import Files
    from hmlc_cli.workflows.scoring.layout import JACKKNIFE, TSV_COLUMNS, table, tsv_rows
    from hmlc_cli.workflows.scoring.report import score

    check_writable(output)
    check_inputs(source, truth, hierarchy, flags.classes, train_labels, given.get("information"), earlier)
    tags = parse_pairs(tag, "--tag")
    if form == "tsv" and (clashing := [key for key in tags if key.lower() in (*TSV_COLUMNS, JACKKNIFE)]):
        raise UsageError(f"--tag {clashing[0]} is the name of a TSV column; choose another key")
    settings = Settings(
        **given,
        metrics=metrics or (),
        threshold=None if threshold is None else parse_threshold(threshold),
        exclude=exclude or (),
        rename=parse_pairs(rename, "--rename"),
        tags=tags,
    )
    options = replace(flags.options(), only_for=only_for)
    vocabulary = None if hierarchy is None else load_hierarchy(hierarchy)
    files = Files(source, truth, train_labels, vocabulary, earlier, options, truth_orientation)
    with console.progress("scoring") as progress:
        result = score(files, settings, progress)
    with text_output(output) as stream:
        if form == "json":
            write_json(stream, result)
        elif form == "tsv":
            write_tsv(stream, tsv_rows(result))
        else:
            stream.write(table(result, console.printable))
