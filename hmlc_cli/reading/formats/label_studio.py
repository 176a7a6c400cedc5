"""Label Studio's exports (JSON, JSON-MIN and CSV): the choices and taxonomies of each task."""

import json
import logging
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from typing import Any

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.reading.cells import STEP
from hmlc_cli.reading.formats import delimited
from hmlc_cli.reading.formats.json import from_records, read_values
from hmlc_cli.reading.formats.nested import by_class
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.selection import present_columns, select_columns
from hmlc_cli.reading.table import Stated, Table

log = logging.getLogger(__name__)

_BOOKKEEPING = ("id", "annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement")
_SHOWN = (
    "text",
    "title",
    "html",
    "image",
    "audio",
    "video",
    "pdf",
    "url",
)  # the usual names of a task's data
_Answers = dict[tuple[str, str], float]  # the score of each question and answer


@dataclass
class _Task:
    line: int
    data: dict[str, Any]
    annotations: list[_Answers] = field(default_factory=list)
    prediction: _Answers | None = None


def matches(source: Source, options: ReadOptions) -> bool:
    return _has_tasks(source) or bool(
        re.match(r'\s*[\[{].*?"annotation_id"\s*:', source.start, re.S)
        or any(
            re.search(r"\bannotation_id\b", line) and "lead_time" in line for line in source.first_lines[:3]
        )
    )


def parse(source: Source, options: ReadOptions) -> Table:
    """A row for each task. A class on which its annotations disagree is unknown."""
    unit, records = _records(source, options)
    tasks = (
        _from_tasks(records, source.name, unit)
        if _has_tasks(source)
        else _from_rows(records, source, options)
    )
    given = [*chain.from_iterable(answers for task in tasks for answers in task.annotations)]
    names = _class_names({*given, *chain.from_iterable(task.prediction or () for task in tasks)})
    labels = [_agreed([_classes(answers, names) for answers in task.annotations]) for task in tasks]
    table = from_records(source.name, ((task.line, task.data) for task in tasks), unit)
    cells, scores = table.cells.append_column("choices", by_class(labels)), None
    if any(task.prediction for task in tasks):
        predicted = by_class([task.prediction and _classes(task.prediction, names) for task in tasks])
        cells = cells.append_column(scores := "predictions", predicted)
    if disputed := [
        task.data["id"] for task, row in zip(tasks, labels, strict=True) if None in (row or {}).values()
    ]:
        log.info(
            "%s: where annotators disagree, a class is unknown: see task %s", source.name, listing(disputed)
        )
    stated = Stated(id="id", labels="choices", scores=scores)
    used = frozenset({"label_columns", "delimiter"})
    return replace(table, cells=cells, title="Label Studio's export", stated=stated, used=used)


def _has_tasks(source: Source) -> bool:
    """Whether it is the full JSON, which has each annotation's results."""
    marks = (r"\A\s*[\[{]", r'"annotations"\s*:\s*\[', r'"data"\s*:\s*\{')
    return all(re.search(mark, source.start) for mark in marks)


def _records(source: Source, options: ReadOptions) -> tuple[str, list[tuple[int, Any]]]:
    if source.start.lstrip()[0] not in "[{":
        table = delimited.parse(source, options)
        rows = zip(table.lines.tolist(), table.head(), strict=True)
        header = next(cells for _, cells in rows if "annotation_id" in cells)
        return "line", [
            (line, dict(zip(header, cells, strict=False))) for line, cells in rows if cells != header
        ]
    values = list(read_values(source))
    return (
        ("record", list(enumerate(values[0][1], 1))) if isinstance(values[0][1], list) else ("line", values)
    )


def _from_tasks(records: list[tuple[int, Any]], name: str, unit: str) -> list[_Task]:
    tasks, others = [], set[str]()

    def answers(given: dict[str, Any]) -> _Answers:
        others.update(
            str(item.get("type")) for item in given["result"] if _choices(item.get("value")) is None
        )
        score = 1 if given.get("score") is None else given["score"]
        return {
            (item.get("from_name", ""), choice): item.get("score", score)
            for item in given["result"]
            for choice in _choices(item.get("value")) or ()
        }

    for line, record in records:
        try:
            annotations = [
                answers(given) for given in record["annotations"] if not given.get("was_cancelled")
            ]
            models = [given for given in record.get("predictions", ()) if isinstance(given, dict)]  # or ids
            data = {"id": record.get("id"), **record["data"]}
            tasks.append(_Task(line, data, annotations, answers(models[-1]) if models else None))
        except (LookupError, TypeError, AttributeError):
            raise HmlcError(
                f"{name}, {unit} {line} is not a task of Label Studio's; export it again"
            ) from None
    if others:
        log.warning("%s: only choices and taxonomies are read, and not %s", name, listing(sorted(others)))
    return tasks


def _from_rows(records: list[tuple[int, Any]], source: Source, options: ReadOptions) -> list[_Task]:
    """CSV and JSON-MIN have a row for each annotation, and a column for each question beside the data."""
    if not records or not all(isinstance(row, dict) for _, row in records):
        raise HmlcError(f"{source.name} has no annotations as Label Studio exports them; export it again")
    questions, tasks = _questions([row for _, row in records], source.name, options), dict[str, _Task]()
    for line, row in records:
        data = {key: cell for key, cell in row.items() if key not in questions and key not in _BOOKKEEPING}
        task = tasks.setdefault(str(row.get("id", line)), _Task(line, {"id": row.get("id", line)} | data))
        cells = {question: row[question] for question in questions if row.get(question) not in (None, "")}
        if answers := {(q, choice): 1.0 for q, cell in cells.items() for choice in _cell_choices(cell)}:
            task.annotations.append(answers)
    return list(tasks.values())


def _questions(rows: list[dict[str, Any]], name: str, options: ReadOptions) -> list[str]:
    """Those of --label-columns; else the columns that hold choices; else the only one with no other role."""
    keys = list(dict.fromkeys(chain(*rows)))
    if options.label_columns:
        return [keys[c] for c in select_columns(keys, options.label_columns, f"{name}: --label-columns")]
    flags = (options.text, options.id_column, options.feature_columns, options.ignore_columns)
    taken = {keys[c] for flag in flags for found in present_columns(keys, flag).values() for c in found}
    free = [key for key in keys if key not in taken and key not in _BOOKKEEPING and key not in _SHOWN]
    marked = [key for key in free if any(_choices(_parsed(row.get(key))) is not None for row in rows)]
    if not marked and len(free) != 1:
        raise HmlcError(
            f"{name}: which of {listing(free or keys)} are answers? Name them with --label-columns"
        )
    return marked or free


def _parsed(cell: Any) -> Any:
    try:
        return json.loads(cell) if isinstance(cell, str) and cell.startswith(("{", "[{")) else cell
    except (ValueError, RecursionError):
        return cell


def _cell_choices(cell: Any) -> list[str]:
    """A single choice is written bare."""
    choices = _choices(value := _parsed(cell))
    return (
        [str(item) for item in (value if isinstance(value, list) else [value])]
        if choices is None
        else choices
    )


def _choices(value: Any) -> list[str] | None:
    """The names in ``{"choices": [...]}``, or the paths in ``{"taxonomy": [...]}`` with all those above."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(value, dict) or not isinstance(value.get("choices", value.get("taxonomy")), list):
        return None
    if "choices" in value:
        return [str(choice).strip() for choice in value["choices"]]
    return [start for path in value["taxonomy"] for start in accumulate(f"{STEP}{step}" for step in path)]


def _class_names(answers: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Among several questions, an answer that says nothing by itself is named ``question=answer``."""
    questions = defaultdict(set)
    for question, answer in answers:
        questions[answer.lower()].add(question)
    vague = [found for answer, found in questions.items() if len(found) > 1 or answer in ("yes", "no")]
    prefixed = set().union(*vague) if len({question for question, _ in answers}) > 1 else ()
    names = {}
    for question, answer in answers:
        prefix = f"{question}=" if question in prefixed else ""
        names[question, answer] = STEP + prefix + answer[1:] if answer.startswith(STEP) else prefix + answer
    return names


def _classes(answers: _Answers, names: dict[tuple[str, str], str]) -> dict[str, float]:
    return {names[answer]: score for answer, score in answers.items()}


def _agreed(annotations: list[dict[str, float]]) -> dict[str, int | None] | None:
    votes = Counter(chain(*annotations))
    return (
        {name: 1 if count == len(annotations) else None for name, count in votes.items()}
        if annotations
        else None
    )
