"""Reading back what `hmlc score` wrote, as JSON or TSV, one result to a file or many."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from hmlc_cli.errors import HmlcError
from hmlc_cli.reading.formats import read_table
from hmlc_cli.reading.opening import Spec, open_source, read_text
from hmlc_cli.reading.table import Table
from hmlc_cli.workflows.scoring.layout import JACKKNIFE, TSV_COLUMNS, WITHOUT_COPIES, groups_of
from hmlc_cli.workflows.scoring.measures import spell_metric
from hmlc_cli.workflows.scoring.report import VERSION

_REMEDY = "make results with `hmlc score --format json --tag KEY=VALUE`"
_GRADING = ("convention", "rows", "cells", "truth", "excluded", "knowledge")
_BLANK = re.compile(r"[\s\ufeff]*")


@dataclass(frozen=True)
class Run:
    """One result. `values` is keyed by (group, metric), such as ``("level:2", "ap")``; undefined is NaN."""

    file: str
    tags: dict[str, str]
    values: dict[tuple[str, str], float] = field(default_factory=dict)
    grading: dict[str, str] = field(default_factory=dict)  # what must agree for two runs to be comparable
    jackknife: dict[tuple[str, str], list[float]] = field(default_factory=dict)  # keyed as `values`


def read_runs(specs: Iterable[Spec]) -> list[Run]:
    """Every result in the files, in order."""
    runs = []
    for source in map(open_source, specs):
        text = read_text(source) if source.kind == "text" else ""
        if text.lstrip().startswith(("{", "[")):
            found = list(_from_json(text, source.name))
        else:
            found = _from_table(read_table(source)) if source.kind in ("text", "xlsx") else []
        if not found:
            raise HmlcError(f"{source.name} holds no score result; {_REMEDY}")
        runs += found
    return runs


def _from_json(text: str, name: str) -> Iterator[Run]:
    decoder, position = json.JSONDecoder(), 0
    while (start := _BLANK.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise HmlcError(
                f"{name}, line {error.lineno}: broken JSON ({error.msg}); score that run again"
            ) from None
        for result in document if isinstance(document, list) else [document]:
            try:
                yield _run_of(result, name)
            except (AttributeError, KeyError, TypeError):
                line = text.count("\n", 0, start) + 1
                raise HmlcError(f"{name}, line {line}: this is not a score result; {_REMEDY}") from None


def _run_of(result: Mapping[str, Any], name: str) -> Run:
    if (version := result.get("version", VERSION)) > VERSION:
        raise HmlcError(f"{name} has result version {version}, newer than this hmlc reads; upgrade hmlc")
    groups = groups_of(result) | {"all": result["all"]}
    # A run with no copies is the same without them.
    for part, tree in (
        ("baseline", result.get("baseline", {})),
        (WITHOUT_COPIES, result.get(WITHOUT_COPIES, result)),
    ):
        groups |= {f"{part}.{group}": values for group, values in groups_of(tree).items()}
    values = {
        (group, metric): math.nan if value is None else value + 0.0
        for group, metrics in groups.items()
        for metric, value in metrics.items()
    }
    conventions = result.get("conventions", {})
    grading = {key: str(conventions[key]) for key in _GRADING if key in conventions}
    jackknife = {
        (group, metric): [move + 0.0 for move in moves]
        for group, metrics in groups_of(result.get(JACKKNIFE, {})).items()
        for metric, moves in metrics.items()
        if moves
    }
    tags = {key: str(value) for key, value in result.get("tags", {}).items()}
    return Run(name, tags, values, grading, jackknife)


def _from_table(table: Table) -> list[Run]:
    """Each header starts a result; so does a change of tags, in case the later headers were stripped."""
    runs: list[Run] = []
    header: list[str] = []
    fresh = True
    for line, cells in enumerate(table.head()):
        if set(TSV_COLUMNS) <= {cell.lower() for cell in cells}:
            header, fresh = [cell.lower() if cell.lower() in TSV_COLUMNS else cell for cell in cells], True
        elif header:
            try:
                row = dict(zip(header, cells, strict=True))
                value, baseline = _number(row["value"]), _number(row["baseline"])
                moves = [float(move) for move in row.pop(JACKKNIFE, "").split() if move != "NA"]
            except ValueError:
                raise HmlcError(
                    f"{table.place(line)} does not fit the header of a score result; score that run again"
                ) from None
            tags = {key: text for key, text in row.items() if key and key not in TSV_COLUMNS}
            group, metric = row["group"], spell_metric(row["metric"])
            if fresh or tags != runs[-1].tags or (group, metric) in runs[-1].values:
                runs.append(Run(table.name, tags))
            runs[-1].values.update({(group, metric): value, (f"baseline.{group}", metric): baseline})
            if moves:
                runs[-1].jackknife[group, metric] = moves
            fresh = False
    return runs


def _number(text: str) -> float:
    return math.nan if text in ("NA", "") else float(text.replace(",", "."))
