"""`hmlc score`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from hmlc_cli.commands.common import console
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import HierarchyOption, Output, Rename, argument, option, parse_pairs
from hmlc_cli.commands.common.reading import LabelFlags
from hmlc_cli.commands.common.results import write_result
from hmlc_cli.errors import UsageError
from hmlc_cli.workflows.scoring.settings import Settings


def command(
    source: str = argument("-", "The scores to grade; - or nothing is stdin.", "PREDICTIONS"),
    output: Output = "-",
    truth: str | None = option(None, "The true labels. Default: the data file's /truth.", "FILE"),
    hierarchy: HierarchyOption = None,
    earlier: str | None = option(None, "An earlier release of the truth: grade only the gains.", "FILE"),
    train_labels: str | None = option(None, "For the baseline and weights. Default: the file's own.", "FILE"),
    format_: Literal["table", "json", "tsv"] = option("table", "The layout."),
    tag: list[str] | None = option(None, "Mark the result for `hmlc compare`. Repeatable.", "KEY=VALUE"),
    rename: Rename = None,
    *,
    given: Annotated[dict[str, Any], Flags(Settings)],
    flags: LabelFlags,
    truth_orientation: Literal["rows", "columns"] | None = option(None, "The same for the truth."),
    only_for: Literal["predictions", "truth"] | None = option(
        None, "Apply the flags from --layout to --ignore-columns to one file, not both."
    ),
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

    tags = parse_pairs(tag, "--tag")
    if format_ == "tsv" and (clashing := [key for key in tags if key.lower() in (*TSV_COLUMNS, JACKKNIFE)]):
        raise UsageError(f"--tag {clashing[0]} is the name of a TSV column; choose another key")
    settings = Settings(**given, rename=parse_pairs(rename, "--rename"), tags=tags)
    options = replace(flags.options(), only_for=only_for)
    vocabulary = None if hierarchy is None else load_hierarchy(hierarchy)
    files = Files(source, truth, train_labels, vocabulary, earlier, options, truth_orientation)
    result = score(files, settings)
    if format_ == "table":
        write_result(output, table(result, console.printable))
    else:
        write_result(output, result if format_ == "json" else tsv_rows(result))
