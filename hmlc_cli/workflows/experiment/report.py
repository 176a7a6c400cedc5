"""An experiment's tables and figure, which are those of `hmlc compare` and `hmlc plot metric`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hmlc_cli.files import atomic_output
from hmlc_cli.workflows.comparing.layout import Style, table
from hmlc_cli.workflows.comparing.results import Run, read_runs
from hmlc_cli.workflows.comparing.summary import summarise
from hmlc_cli.workflows.experiment.running import TIMES
from hmlc_cli.workflows.scoring.layout import WITHOUT_COPIES

USUAL_METRICS = ("ap", "auprc")


def tables(
    files: Sequence[Path],
    metrics: Sequence[str],
    reference: str | None,
    style: Style,
    printable: Callable[[str], str],
) -> str:
    """A table for each metric with the amounts of labels across, and one of the times."""
    results = read_runs(map(str, files))
    down, across = _layout(results)
    against = {"method": reference} if reference else {}
    if any(result.has_copies for result in results):
        plain = [name for name in metrics if not name.startswith((WITHOUT_COPIES, "baseline", *TIMES))]
        metrics = list(dict.fromkeys([*metrics, *(f"{WITHOUT_COPIES}.{name}" for name in plain)]))
    parts = []
    for group in ([metric] for metric in metrics) if across else [metrics]:
        summary = summarise(results, [*down, *across], group, against)
        heading = f"{'% ' * (style.form == 'latex')}{printable(summary.metrics[0])}\n\n" if across else ""
        parts.append(
            heading + table(summary, replace(style, columns=across[0] if across else None), printable)
        )
    fits = [result for result in results if result.tags["decoder"] == results[0].tags["decoder"]]
    times = summarise(fits, ["method"], [name for name in TIMES if not name.startswith("predict_cpu")])
    return "\n".join([*parts, table(times, Style(style.form, digits=1), printable)])


def draw(files: Sequence[Path], metrics: Sequence[str], path: Path) -> None:
    from hmlc_cli.plots.canvas import house_style, save
    from hmlc_cli.workflows.plotting.request import Request
    from hmlc_cli.workflows.plotting.runs import metric_figure

    down, across = _layout(read_runs(map(str, files)))
    request = Request(list(map(str, files)), x=[*across, "method"][0], by=down, metrics=metrics)
    with house_style(), atomic_output(path) as file:
        save(metric_figure(request), file, "png")


def _layout(results: Sequence[Run]) -> tuple[list[str], list[str]]:
    """The tags that go down a table, and any that goes across."""
    several = len({result.tags["decoder"] for result in results}) > 1
    return ["method", *["decoder"] * several], [tag for tag in ("missing", "shots") if tag in results[0].tags]
