"""Label Studio's exports (JSON, JSON-MIN and CSV): the choices and taxonomies of each task."""

import json
import logging
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from typing import Any

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.reading.cells import STEP
from hmlc_cli.reading.formats import delimited
from hmlc_cli.reading.formats.json import from_records, read_records
from hmlc_cli.reading.formats.nested import by_class
from hmlc_cli.reading.headings import words
from hmlc_cli.reading.opening import Source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.selection import present_columns, select_columns
from hmlc_cli.reading.table import Stated, Table

log = logging.getLogger(__name__)

_BOOKKEEPING = ("id", "annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement")
_USUAL_DATA = ("text", "title", "html", "image", "audio", "video", "pdf", "url")
_FULL_JSON = re.compile(r'\s*[\[{](?=.*"annotations"\s*:\s*\[).*"data"\s*:\s*\{', re.S)
_JSON_MIN = re.compile(r'\s*[\[{].*"annotation_id"\s*:', re.S)
_CSV_HEADER = re.compile(r"^(?=.*\bannotation.?id\b).*\blead.?time\b", re.M | re.I)

_Answers = dict[tuple[str, str], float]  # the score of each question and answer


@dataclass
class _Task:
    data: dict[str, Any]
    annotations: list[_Answers] = field(default_factory=list)
    prediction: _Answers | None = None


def matches(source: Source, options: ReadOptions) -> bool:
    start = source.start
    return bool(_FULL_JSON.match(start) or _JSON_MIN.match(start) or _CSV_HEADER.search(start[:5000]))


def parse(source: Source, options: ReadOptions) -> Table:
    """A row for each task. A class on which its annotations disagree is unknown."""
    try:
        if _FULL_JSON.match(source.start):
            tasks = _from_tasks([record for _, record in read_records(source, options)[0]], source.name)
        else:
            tasks = _from_rows(_rows(source, options), source.name, options)
    except (LookupError, TypeError, AttributeError):
        raise HmlcError(f"{source.name} is not as Label Studio exports it; export it again") from None
    names = _class_names({a for task in tasks for a in chain(*task.annotations, task.prediction or ())})
    labels, predictions = [], []
    for task in tasks:
        votes, count = Counter(names[answer] for answer in chain(*task.annotations)), len(task.annotations)
        labels.append({name: 1 if votes[name] == count else None for name in votes} if count else None)
        predictions.append({names[a]: s for a, s in task.prediction.items()} if task.prediction else None)
    table = from_records(source.name, enumerate((task.data for task in tasks), 1), "task")
    cells, stated = table.cells.append_column("choices", by_class(labels)), Stated(id="id", labels="choices")
    if any(predictions):
        cells = cells.append_column("predictions", by_class(predictions))
        stated = replace(stated, scores="predictions")
    return replace(table, cells=cells, title="Label Studio's export", stated=stated, used={"label_columns"})


def _from_tasks(records: list[Any], name: str) -> list[_Task]:
    tasks, others = [], set[str]()

    def answers(given: dict[str, Any]) -> _Answers:
        found, score = _Answers(), 1 if given.get("score") is None else given["score"]
        for item in given["result"]:
            if (choices := _choices(item.get("value"))) is None:
                others.add(str(item.get("type")))
            found |= {(item.get("from_name", ""), c): item.get("score", score) for c in choices or ()}
        return found

    for record in records:
        annotations = [answers(given) for given in record["annotations"] if not given.get("was_cancelled")]
        models = [answers(given) for given in record.get("predictions", ()) if isinstance(given, dict)]
        tasks.append(_Task({"id": record.get("id"), **record["data"]}, annotations, *models[-1:]))
    if others:
        log.warning("%s: only choices and taxonomies are read, and not %s", name, listing(sorted(others)))
    return tasks


def _rows(source: Source, options: ReadOptions) -> list[dict[str, Any]]:
    if _JSON_MIN.match(source.start):
        return [record for _, record in read_records(source, options)[0]]
    rows = delimited.parse(source, options).head()
    start = next((at for at, cells in enumerate(rows) if "annotation id" in map(words, cells)), 0)
    usual = {words(key): key for key in (*_BOOKKEEPING, *_USUAL_DATA)}
    header = [usual.get(words(cell), cell) for cell in rows[start]]
    return [dict(zip(header, cells, strict=False)) for cells in rows[start:] if cells != rows[start]]


def _from_rows(rows: list[dict[str, Any]], name: str, options: ReadOptions) -> list[_Task]:
    """CSV and JSON-MIN have a row for each annotation, and a column for each question beside the data."""
    questions, tasks = _questions(rows, name, options), dict[str, _Task]()
    for row in rows:
        data = {key: cell for key, cell in row.items() if key not in questions and key not in _BOOKKEEPING}
        task, answers = tasks.setdefault(str(row["id"]), _Task({"id": row["id"]} | data)), _Answers()
        for question in questions:
            if (cell := row.get(question)) not in (None, ""):
                bare = cell if isinstance(cell, list) else [cell]  # as a single choice is written
                answers |= {(question, str(choice)): 1.0 for choice in _choices(cell) or bare}
        task.annotations += [answers] if answers else []
    return list(tasks.values())


def _questions(rows: list[dict[str, Any]], name: str, options: ReadOptions) -> list[str]:
    """Those of --label-columns; else the columns that hold choices; else the only one with no other role."""
    keys = list(dict.fromkeys(chain(*rows)))
    if options.label_columns:
        return [keys[c] for c in select_columns(keys, options.label_columns, f"{name}: --label-columns")]
    flags = (options.text, options.id_column, options.feature_columns, options.ignore_columns)
    taken = {keys[c] for flag in flags for found in present_columns(keys, flag).values() for c in found}
    free = [key for key in keys if key and key not in {*taken, *_BOOKKEEPING, *_USUAL_DATA}]
    marked = [key for key in free if any(_choices(row.get(key)) for row in rows)]
    if not marked and len(free) != 1:
        raise HmlcError(f"{name}: which of {listing(keys, 12)} are answers? Name them with --label-columns")
    return marked or free


def _choices(value: Any) -> list[str] | None:
    """The names in ``{"choices": [...]}``, or the paths in ``{"taxonomy": [...]}`` with all those above."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) and value.startswith(("{", "[{")) else value
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    if not isinstance(value, dict) or not isinstance(value.get("choices", value.get("taxonomy")), list):
        return None
    if "choices" in value:
        return [str(choice).strip() for choice in value["choices"]]
    return [start for path in value["taxonomy"] for start in accumulate(f"{STEP}{step}" for step in path)]


def _class_names(answers: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Among several questions, one that shares an answer, or is answered yes or no, is named in its own."""
    uses, names = Counter(answer for _, answer in answers), {}
    vague = {question for question, answer in answers if uses[answer] > 1 or answer.lower() in ("yes", "no")}
    are_several = len({question for question, _ in answers}) > 1
    for question, answer in answers:
        prefix = f"{question}=" if are_several and question in vague else ""
        names[question, answer] = STEP + prefix + answer[1:] if answer.startswith(STEP) else prefix + answer
    return names
