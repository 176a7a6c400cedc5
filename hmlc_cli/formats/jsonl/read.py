"""JSON records as matrices. Each is a row (a list of labels, a vector, or values by class) or one pair."""

import logging
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.formats.contents import Contents
from hmlc_cli.formats.entries import Pairs, as_content
from hmlc_cli.formats.headings import SCORE_WORD, words
from hmlc_cli.formats.jsonl.keys import Keys, describe
from hmlc_cli.formats.jsonl.label_studio import flatten_tasks
from hmlc_cli.formats.jsonl.records import read_records
from hmlc_cli.formats.levels import as_path
from hmlc_cli.formats.rows import check_ids, row_splits, warn_ignored
from hmlc_cli.formats.source import Source
from hmlc_cli.formats.vocabulary import TextColumn
from hmlc_cli.reading.named import NamedMatrix
from hmlc_cli.reading.options import ReadOptions, Role

log = logging.getLogger(__name__)

_SAMPLE_RECORDS = 200


def read_json(
    source: Source, role: Role, options: ReadOptions, with_inputs: bool = False
) -> tuple[NamedMatrix | None, NamedMatrix | None]:
    """The labels or scores, and the features with any text."""
    records = flatten_tasks(read_records(source, role, options), source.name, role, options)
    if not (head := list(islice(records, _SAMPLE_RECORDS))):
        raise HmlcError(f"{source.name} holds no records")
    are_objects = isinstance(head[0][1], dict)
    sample = [record for _, record in head if isinstance(record, dict)]
    keys = describe(sample, source.name, role, options, with_inputs) if are_objects else Keys()
    if len(keys.values) == 1 and SCORE_WORD.fullmatch(words(keys.values[0])):
        options = replace(options, layout=options.layout or "wide")
    values, features = Contents(source.name, role, options), Contents(source.name, "features", options)
    ids, splits, texts, seen, unlabelled = [], [], [], set(keys.seen), 0
    for place, record in chain(head, records):
        if are_objects != isinstance(record, dict):
            raise HmlcError(
                f"{place} is not {'an object' if are_objects else 'a list'}, as the first record is"
            )
        try:
            if not are_objects:
                values.add(as_content(record, role), place)
                continue
            seen.update(record)
            if keys.id is not None:
                ids.append(_as_id(record[keys.id], place))
            if keys.split is not None:
                splits.append(str(record.get(keys.split, "")).strip())
            if keys.features:
                features.add(_content(record, keys.features, "features"), place)
            if keys.text:
                texts.append("\n".join([_as_text(record.get(key), key, place) for key in keys.text]))
            is_unlabelled = bool(keys.text or "annotation_id" in keys.seen) and record.keys().isdisjoint(
                keys.values
            )
            unlabelled += is_unlabelled
            values.add(None if is_unlabelled else _values(record, keys, role), place)
        except (LookupError, TypeError) as error:
            raise HmlcError(f"{place} has no {error}, as the first record or item has; add it") from None
    ignored = [
        key
        for key in [*keys.seen, *sorted(seen.difference(keys.seen)) * (not keys.is_open)]
        if key not in keys.used
    ]
    warn_ignored(source.name, "key", ignored, with_inputs or role == "features")
    if unlabelled and keys.values:
        log.info(
            "%s: %s without %s taken as not yet labelled",
            source.name,
            counted(unlabelled, "record"),
            listing(keys.values),
        )
    is_long = keys.classes is not None and not isinstance(sample[0].get(keys.classes), list)
    may_repeat = is_long or (values.one_name_each and not (texts or keys.features))
    column = check_ids(TextColumn.of(ids), values.places.__getitem__, source, not may_repeat) if ids else None
    split = row_splits(TextColumn.of(splits), column, values.places.__getitem__) if splits else None
    about: dict[str, Any] = {"split": split, "reading": keys.told(role)}
    taken = [*keys.values, *([keys.classes] if keys.classes and not is_long else [])]
    found = (
        replace(values.matrix(column, is_long), taken=taken, unread=ignored, **about)
        if keys.values or not keys.text
        else None
    )
    if role == "features":
        inputs, found = found, None
    else:
        inputs = features.matrix(column) if keys.features else None
    if texts:
        inputs = inputs or NamedMatrix(np.empty((len(texts), 0), np.float32), source.name, ids or None, [])
    return found, inputs and replace(
        inputs, text=texts or None, oriented=inputs.oriented or bool(texts), **about
    )


def _values(record: dict[str, Any], keys: Keys, role: Role) -> Any:
    if keys.classes is not None:
        names, numbers = record[keys.classes], record[keys.values[0]]
        if not isinstance(names, list):
            return Pairs([str(names)], [numbers], [str(record.get(keys.titles) or "")] if keys.titles else [])
        if len(names) != len(numbers or ()):
            raise LookupError(f"item of {keys.values[0]!r} for each of {keys.classes!r}")
        return Pairs(names, numbers)
    if keys.are_levels:
        return [as_path(map(record.get, keys.values))]
    if not keys.flat:
        return _content(record, keys.values, role)
    if keys.is_open and record.keys() - keys.seen:
        keys.values += [key for key in record if key not in keys.seen]
        keys.seen += [key for key in record if key not in keys.seen]
    names = [key for key in keys.values if key in record]
    return Pairs(names, [record[key] for key in names])


def _content(record: dict[str, Any], chosen: list[str], role: Role) -> Any:
    """What one key holds, or the items of several as one list."""
    if len(chosen) == 1:
        return as_content(record[chosen[0]], role)
    parts = [record[key] for key in chosen if record[key] is not None or role == "features"]
    items = [item for part in parts for item in (part if isinstance(part, list) else [part])]
    return as_content(items, role) if parts else None


def _as_id(value: Any, place: str) -> str:
    if not isinstance(value, str | int | float) or not (text := str(value).strip()):
        raise HmlcError(f"{place}: the id must be a name or a number")
    return text


def _as_text(value: Any, key: str, place: str) -> str:
    if isinstance(value, list):  # such as keywords
        return " ".join(_as_text(item, key, place) for item in value)
    if isinstance(value, dict):
        raise HmlcError(f"{place}: {key!r} holds an object, not text; name another key with --text")
    return "" if value is None or value != value else str(value)
