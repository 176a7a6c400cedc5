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
from hmlc_cli.workflows.scoring.layout import JACKKNIFE, TSV_COLUMNS, WITHOUT_COPIES, Figure, figures_of
from hmlc_cli.workflows.scoring.measures import spell_metric
from hmlc_cli.workflows.scoring.report import VERSION

_REMEDY = "make results with `hmlc score --format json --tag KEY=VALUE`"
_GRADING = ("convention", "rows", "cells", "truth", "excluded", "knowledge")
_BLANK = re.compile(r"[\s\ufeff]*")


Place = tuple[str, str]  # a group and a metric, such as ("level:2", "ap")


@dataclass(frozen=True)
class Run:
    """One result. The baseline's figures are those of groups such as ``baseline.leaf``."""

    file: str
    tags: dict[str, str]
    grading: dict[str, str] = field(default_factory=dict)  # what must agree for two runs to be comparable
    figures: dict[Place, Figure] = field(default_factory=dict)

    @property
    def has_copies(self) -> bool:
        """Whether some of its graded rows copy training rows."""
        return any(group.startswith(WITHOUT_COPIES) for group, _ in self.figures)

    @property
    def has_jackknife(self) -> bool:
        return any(figure.jackknife for figure in self.figures.values())

    def add(self, group: str, metric: str, figure: Figure) -> None:
        """Adding 0.0 refuses what is no number."""
        value, moves = figure.value and figure.value + 0.0, [move + 0.0 for move in figure.jackknife or ()]
        self.figures[group, metric] = Figure(value, jackknife=moves)
        if figure.baseline is not None:
            self.figures[f"baseline.{group}", metric] = Figure(figure.baseline + 0.0)

    def own(self, place: Place) -> Place:
        """A run with no copies is the same without them."""
        plain = place[0].removeprefix(f"{WITHOUT_COPIES}.")
        return place if plain == place[0] or self.has_copies else (plain, place[1])

    def figure(self, place: Place) -> Figure:
        return self.figures.get(self.own(place), Figure(None))

    def value(self, place: Place) -> float:
        return math.nan if (value := self.figure(place).value) is None else value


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
            raise HmlcError(f"{name}, line {error.lineno}: broken JSON ({error.msg}); {_REMEDY}") from None
        for result in document if isinstance(document, list) else [document]:
            try:
                yield _run_of(result, name)
            except (AttributeError, KeyError, TypeError):
                line = text.count("\n", 0, start) + 1
                raise HmlcError(f"{name}, line {line}: this is not a score result; {_REMEDY}") from None


def _run_of(result: Mapping[str, Any], name: str) -> Run:
    if (version := result.get("version", VERSION)) > VERSION:
        raise HmlcError(f"{name} has result version {version}, newer than this hmlc reads; upgrade hmlc")
    conventions, tags = result.get("conventions", {}), result.get("tags", {})
    grading = {key: str(conventions[key]) for key in _GRADING if key in conventions}
    run = Run(name, {key: str(value) for key, value in tags.items()}, grading)
    for group, figures in figures_of({"all": result["all"], **result}).items():
        for metric, figure in figures.items():
            run.add(group, metric, figure)
    return run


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
                raise HmlcError(f"{table.place(line)} does not fit its header; {_REMEDY}") from None
            tags = {key: text for key, text in row.items() if key and key not in TSV_COLUMNS}
            group, metric = row["group"], spell_metric(row["metric"])
            if fresh or tags != runs[-1].tags or (group, metric) in runs[-1].figures:
                runs.append(Run(table.name, tags))
            runs[-1].add(group, metric, Figure(value, baseline, None, moves))
            fresh = False
    return runs


def _number(text: str) -> float | None:
    return None if text in ("NA", "") else float(text.replace(",", "."))
