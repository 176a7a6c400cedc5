"""A score result as rows for TSV, and as tables for people."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hmlc_cli.columns import aligned
from hmlc_cli.errors import counted
from hmlc_cli.workflows.scoring.measures import uses_threshold

Result = Mapping[str, Any]

TSV_COLUMNS = ("group", "metric", "value", "baseline", "low", "high")
JACKKNIFE = "jackknife"  # the last column of a tagged result
WITHOUT_COPIES = "without_copies"
WIDTH = 100
_PREFIXES = {"levels": "level", "namespaces": "namespace", "per_class": "class"}


class Figure(NamedTuple):
    """One metric of one group. What is undefined, or was not asked for, is None."""

    value: float | None
    baseline: float | None = None
    interval: Sequence[float] | None = None
    jackknife: Sequence[float] | None = None


def groups_of(tree: Result) -> dict[str, Mapping[str, Any]]:
    """Each group's entries by flat name: ``all``, ``leaf``, ``level:2``, ``namespace:X``, ``class:X``."""
    found = {name: tree[name] for name in ("all", "leaf") if name in tree}
    for key, prefix in _PREFIXES.items():
        found |= {f"{prefix}:{name}": entries for name, entries in tree.get(key, {}).items()}
    return found


def figures_of(result: Result, prefix: str = "") -> dict[str, dict[str, Figure]]:
    """Each group's figures by metric, and then those without copies, as of ``without_copies.leaf``."""
    parts = [groups_of(result.get(part, {})) for part in ("baseline", "intervals", JACKKNIFE)]
    found = {
        prefix + group: {
            name: Figure(value, *(part.get(group, {}).get(name) for part in parts))
            for name, value in values.items()
        }
        for group, values in groups_of(result).items()
    }
    return (
        found | figures_of(result[WITHOUT_COPIES], f"{WITHOUT_COPIES}.")
        if WITHOUT_COPIES in result
        else found
    )


def tsv_rows(result: Result) -> Iterator[list[str]]:
    """A header, then a row for each value, with a column for each tag. An undefined value is NA."""
    tags = result["tags"]
    yield [*TSV_COLUMNS, *tags, *([JACKKNIFE] if tags else [])]
    for group, figures in figures_of(result).items():
        for name, (value, baseline, interval, moves) in figures.items():
            numbers = (value, baseline, *(interval or (None, None)))
            cells = [group, name, *("NA" if number is None else repr(number + 0) for number in numbers)]
            yield [*cells, *tags.values(), " ".join(map(repr, moves or ())) or "NA"] if tags else cells


def table(result: Result, printable: Callable[[str], str]) -> str:
    """The result for a reader. `printable` makes a name from a file safe to show."""
    figures, sizes = figures_of(result), groups_of(result["counts"]["groups"])
    groups = {name: figures[name] for name in sizes}
    if len(result["levels"]) == 1 and sizes["leaf"] == sizes["all"]:  # no hierarchy: all the same classes
        groups = {name: groups[name] for name in groups if name == "all" or name.startswith("namespace:")}

    def label(group: str) -> str:
        return printable(
            group.removeprefix("namespace:") if group.startswith("n") else group.replace(":", " ")
        )

    def tables(prefix: str) -> Iterator[str]:
        """The metrics of every group, and then those that only some have."""

        def text(group: str, name: str) -> str:
            value, baseline, interval, _ = figures[prefix + group][name]
            bounds = f" [{', '.join(map(_number, interval))}]" if interval else ""
            beside = f" ({_number(baseline)})" if "baseline" in result and value is not None else ""
            return _number(value) + bounds + beside

        shared = [name for name in groups["all"] if all(name in found for found in groups.values())]
        shared = shared if len(groups) > 1 else []
        lead = [["", *map(label, groups)], ["classes", *(f"{sizes[group]['classes']:,}" for group in groups)]]
        if not prefix and any(sizes[group]["rows_without_positive"] for group in groups):
            lead.append(["empty rows", *(f"{sizes[group]['rows_without_positive']:,}" for group in groups)])
        yield from _side_by_side(lead, [[name, *(text(group, name) for group in groups)] for name in shared])
        if rest := [name for name in groups["all"] if name not in shared]:
            having = [group for group in groups if rest[0] in groups[group]]
            columns = [[label(group), *(text(group, name) for name in rest)] for group in having]
            yield from _side_by_side([["", *rest]], columns)

    blocks = [_wrapped(printable(_headline(result))), *tables("")]
    if WITHOUT_COPIES in result:
        rows = counted(result["counts"]["copied_rows"], "row that copies", "rows that copy")
        blocks += [f"Without the {rows} a training row:", *tables(f"{WITHOUT_COPIES}.")]
    if per_class := result.get("per_class"):
        header = ["class", *next(iter(per_class.values()))]
        lines = [[printable(name), *map(_number, entries.values())] for name, entries in per_class.items()]
        blocks.append(aligned([header, *lines]))
    blocks.append(_wrapped(printable(" ".join(_notes(result)))))
    return "\n\n".join(blocks) + "\n"


def _side_by_side(lead: list[list[str]], columns: list[list[str]]) -> Iterator[str]:
    """As many columns as fit beside the leading ones, then the rest below."""

    def width(chosen: Sequence[list[str]]) -> int:
        return sum(max(map(len, column)) + 2 for column in chosen)

    while columns:
        count = max((n for n in range(1, len(columns) + 1) if width(lead + columns[:n]) <= WIDTH), default=1)
        yield aligned(list(zip(*lead, *columns[:count], strict=True)))
        columns = columns[count:]


def _headline(result: Result) -> str:
    counts, conventions = result["counts"], result["conventions"]
    kind = {"all": "", "val": "validation ", "train": "training ", "test": "test "}[conventions["rows"]]
    text = f"{counted(counts['rows'], f'{kind}row')} and {counted(counts['classes'], 'class')}"
    if conventions["cells"] == "hidden":
        text = f"{counted(counts['cells'], 'hidden cell')} in {text}"
    text += f", with {counted(counts['positives'], 'positive')}."
    if result["tags"]:
        text += f" {', '.join(f'{key}={value}' for key, value in result['tags'].items())}."
    return text


def _notes(result: Result) -> Iterator[str]:
    counts, conventions, names = result["counts"], result["conventions"], result["all"]
    if conventions["baseline"]:
        yield f"(In parentheses: the baseline, {conventions['baseline']}.)"
    if bootstrap := conventions.get("bootstrap"):
        percent, resamples = 100 * bootstrap["confidence"], counted(bootstrap["resamples"], "resample")
        yield f"[In brackets: {percent:g}% intervals, from {resamples} of the rows.]"
    yield f"The truth is {conventions['truth'].partition(';')[0]}."
    yield "Ties take their worst rank, and in a top k go to the shallower class."
    if conventions["convention"] == "cafa":
        yield "As in CAFA, scores are propagated by maximum, and only rows with a positive are graded."
    given, cut = conventions["threshold"], conventions["threshold_on_scores"]
    if "rule" in conventions:
        yield f"Decisions follow the stored rule: {conventions['rule']}."
    elif cut is not None and (any(map(uses_threshold, names)) or "per_class" in result):
        converted = f" ({cut:.4g} in {conventions['scores']})" if cut != given else ""
        yield f"A score of {given:g}{converted} or more predicts a class."
    if "knowledge" in conventions:
        yield f"Only gains since the earlier release are graded (knowledge: {conventions['knowledge']})."
    if any(name.startswith(("fmax", "smin")) for name in names):
        yield f"Fmax and Smin try {conventions['fmax']}; Fmax averages {conventions['fmax_averages']}."
    if "information" in conventions:
        yield f"Weights: {conventions['information']}."
    if "propensities" in conventions:
        yield f"Propensities: {conventions['propensities']}."
    if "namespaces" in result:
        yield "A namespace is graded on the rows with a positive in it."
    if any(size["rows_without_positive"] for size in groups_of(counts["groups"]).values()):
        yield "A row is empty in a group where it has no positive; ap, recall and ndcg skip it there."
    fate = "skipped" if conventions["missing"] == "skip" else "ranked last"
    unknown = counts["unknown_cells"] if conventions["cells"] == "all" else 0
    for count, noun, text in (
        (counts["rows_without_positive"], "row", "with no positive at all."),
        (counts["classes_without_positive"], "class", "with no positive: skipped by macro averages."),
        (unknown, "cell", "of unknown truth: left out."),
        (counts["rows_without_truth"], "row", "with no known truth: left out."),
        (counts["missing_rows"], "row", f"with no scores: {fate}."),
        (counts["missing_classes"], "class", f"with no scores: {fate}."),
        (counts["unlisted_classes"], "class", "never listed in the predictions: ranked last."),
        (counts["filled_parents"], "parent", "with no scores: given the children's maximum."),
        (counts["excluded_classes"], "class", "excluded."),
        (counts["fitted_cells"], "graded label", "had been fitted."),
    ):
        if count:
            yield f"{counted(count, noun)} {text}"


def _number(value: float | None) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.1e}" if 0 < abs(value) < 5e-5 else f"{value:.4f}"  # only a true 0 may show as 0


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False, break_long_words=False)
