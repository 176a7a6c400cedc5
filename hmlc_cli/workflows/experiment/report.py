"""An experiment's tables and figure, which are those of `hmlc compare` and `hmlc plot metric`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hmlc_cli.files import atomic_output
from hmlc_cli.workflows.comparing.layout import table
from hmlc_cli.workflows.comparing.results import Run
from hmlc_cli.workflows.comparing.summary import Summary
from hmlc_cli.workflows.experiment.running import TIMES
from hmlc_cli.workflows.scoring.layout import WITHOUT_COPIES


def tables(
    results: list[Run],
    metrics: Sequence[str],
    reference: str | None,
    form: str,
    printable: Callable[[str], str],
) -> str:
    """A table for each metric with the amounts of labels across, and one of the times."""
    down, across = _layout(results)
    has_reference = any(result.tags["method"] == reference for result in results)  # its runs may have failed
    against = {"method": reference} if reference and has_reference else {}
    if any(result.has_copies for result in results):
        plain = [name for name in metrics if not name.startswith((WITHOUT_COPIES, "baseline", *TIMES))]
        metrics = list(dict.fromkeys([*metrics, *(f"{WITHOUT_COPIES}.{name}" for name in plain)]))
    parts = []
    for group in ([metric] for metric in metrics) if across else [metrics]:
        summary = Summary(results, [*down, *across], group, against)
        heading = f"{'% ' * (form == 'latex')}{printable(summary.metrics[0])}\n\n" if across else ""
        parts.append(heading + table(summary, printable, form, across[0] if across else None))
    fits = [result for result in results if result.tags["decoder"] == results[0].tags["decoder"]]
    times = Summary(fits, ["method"], [name for name in TIMES if not name.startswith("predict_cpu")])
    return "\n".join([*parts, table(times, printable, form, digits=1)])


def draw(results: list[Run], metrics: Sequence[str], path: Path) -> None:
    from hmlc_cli.plots.canvas import house_style, save
    from hmlc_cli.workflows.plotting.runs import draw_metrics

    down, across = _layout(results)
    with house_style(), atomic_output(path) as file:
        save(draw_metrics(results, [*across, "method"][0], down, metrics), file, "png")


def _layout(results: Sequence[Run]) -> tuple[list[str], list[str]]:
    """The tags that go down a table, and any that goes across."""
    several = len({result.tags["decoder"] for result in results}) > 1
    return ["method", *["decoder"] * several], [tag for tag in ("missing", "shots") if tag in results[0].tags]
