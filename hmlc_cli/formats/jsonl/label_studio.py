"""Label Studio's full JSON export, as plain records."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.cells import choices, is_choices
from hmlc_cli.formats.levels import path_classes
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)


def flatten_tasks(
    records: Iterator[tuple[str, Any]], source: str, role: Role, options: ReadOptions
) -> Iterator[tuple[str, Any]]:
    """Each task as its data, its id and its "choices". Other records pass through."""
    if (first := next(records, None)) is None:
        return
    if not (
        isinstance(first[1], dict) and isinstance(first[1].get("data"), dict) and "annotations" in first[1]
    ):
        yield from chain([first], records)
        return
    tasks, disputed, others = [], [], set[str]()
    for place, task in chain([first], records):
        try:
            given = task.get("predictions" if role == "scores" else "annotations", ())
            answers = [_chosen(answer, place, others) for answer in given if not answer.get("was_cancelled")]
            tasks.append((place, {"id": task.get("id"), **task["data"]}, answers))
        except (LookupError, TypeError, AttributeError):
            raise HmlcError(f"{place} is not a task as Label Studio exports it; export it again") from None
    steps = path_classes((name for *_, answers in tasks for name in chain(*answers)), source, options)
    for place, record, answers in tasks:
        answers = [
            {
                step: answer[name]
                for name in sorted(answer, key=answer.__getitem__)
                for step in steps.get(name, [name])
            }
            if steps
            else answer
            for answer in answers
        ]
        votes = Counter(chain(*answers))
        values: dict[str, Any] = {name: 1 if count == len(answers) else None for name, count in votes.items()}
        if role == "scores" and answers:  # of the newest model
            values = answers[-1]
        disputed += [record["id"]] * (None in values.values())
        yield place, record | {"choices": list(values.items()) if answers else None}
    if others:
        log.warning(
            "%s: ignored the results of type %s; only choices and taxonomies are read",
            source,
            listing(sorted(others)),
        )
    if disputed:
        message = "%s: annotators disagree in %s, where those classes are unknown: %s"
        log.warning(message, source, counted(len(disputed), "task"), listing(disputed))


def _chosen(answer: dict[str, Any], place: str, others: set[str]) -> dict[str, Any]:
    """The classes of one annotation or prediction, with any score. `others` gains the types of the rest."""
    results = [item for item in answer["result"] if is_choices(item.get("value"))]
    others.update(str(item.get("type")) for item in answer["result"] if item not in results)
    score = 1 if answer.get("score") is None else answer["score"]
    return {name: item.get("score", score) for item in results for name in choices(item["value"], place)}
