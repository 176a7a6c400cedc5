"""Deciding which keys of JSON records mean what: by the flags, else by their names and values."""

from dataclasses import dataclass, field
from typing import Any

from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.formats import headings
from hmlc_cli.formats.cells import is_choices
from hmlc_cli.formats.entries import pair_keys, twin_key
from hmlc_cli.formats.headings import DECISION_WORD, SCORE_WORD, SPLIT_WORD, SPLITS, TRUTH_WORD, words
from hmlc_cli.formats.levels import are_levels, top_down
from hmlc_cli.formats.numbers import Numbers
from hmlc_cli.formats.selection import present_columns, select_in_order
from hmlc_cli.reading.options import ReadOptions, Role

_LABEL_KEYS = (
    *("labels", "label", "tags", "classes", "class", "terms", "categories", "targets", "target", "y"),
    *("subjects", "choices", "choice"),
)
_FEATURE_KEYS = ("features", "embedding", "embeddings", "x", "vector")


@dataclass
class Keys:
    """The keys with each role. `values` hold a list or mapping each, or with `flat`, one class's value."""

    id: str | None = None
    split: str | None = None
    values: list[str] = field(default_factory=list)
    classes: str | None = None  # says what the values are of
    titles: str | None = None  # says that again, by a name or an identifier
    flat: bool = False
    are_levels: bool = False  # the values are the steps of one path
    is_open: bool = False  # so is any key that only later records have
    features: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # by --ignore-columns

    @property
    def used(self) -> set[str | None]:
        return {
            self.id,
            self.split,
            self.classes,
            self.titles,
            *self.values,
            *self.features,
            *self.text,
            *self.dropped,
        }

    def told(self, role: Role) -> str:
        roles: dict[str, Any] = {
            "ids": [self.id],
            "classes": list(filter(None, [self.classes, self.titles])),
            role: self.values,
            "text": self.text,
        }
        roles |= {"the split": [self.split]} | ({"features": self.features} if self.features else {})
        parts = [f"{what} in {listing(keys, 3)}" for what, keys in roles.items() if any(keys)]
        return f"JSON records: {'; '.join(parts)}" if parts else "JSON lists"


def describe(
    sample: list[dict[str, Any]], name: str, role: Role, options: ReadOptions, with_inputs: bool
) -> Keys:
    """`with_inputs` is for records of labels that may hold features or text too."""
    example: dict[str, Any] = {}  # each key's first value that is not empty
    for record in sample:
        example |= {key: value for key, value in record.items() if example.get(key) in (None, "", [], {})}
    keys = Keys(seen=list(example))

    def take(chosen: list[str]) -> list[str]:
        for key in chosen:
            example.pop(key, None)
        return chosen

    def present(spec: str | None) -> list[str]:
        return [keys.seen[i] for i in present_columns(keys.seen, spec, options.heeded)]

    def stated(flag: str) -> list[str]:
        options.heeded.add(flag)
        what, spec = f"{name}: --{flag.replace('_', '-')}", getattr(options, flag)
        return take([keys.seen[i] for i in select_in_order(keys.seen, spec, what, "key")] if spec else [])

    keys.dropped = take(present(options.ignore_columns))
    if with_inputs or role == "features":
        keys.text, keys.features = stated("text"), stated("feature_columns")
    if role == "scores" or (role == "labels" and (present(options.label_columns) or not options.text)):
        keys.values = stated("score_columns" if role == "scores" else "label_columns")
    if options.id_column != "none":
        keys.id = next(iter(stated("id_column") or take(_id_keys(example)[:1])), None)
    splits = [key for key in example if SPLIT_WORD.fullmatch(words(key))]
    splits = [key for key in splits if any(str(record.get(key)).lower() in SPLITS for record in sample)]
    keys.split = next(iter(take(splits[:1])), None)
    if role == "features" or with_inputs:
        keys.features = keys.features or take(usual_keys(example, "features")[:1])
    counters = [key for key in example if headings.COUNTER_WORD.fullmatch(words(key)) and len(sample) > 2]
    take(
        [
            key
            for key in counters
            if len({str(r.get(key)) for r in sample if type(r.get(key)) is int}) == len(sample)
        ]
    )
    if "annotation_id" in example:
        take(list(headings.LABEL_STUDIO))
    if role == "features":
        take(present(options.label_columns))
        keys.values, keys.features = keys.features, []
    elif not (keys.values or options.label_columns):
        levels = [
            k for k in example if headings.LEVEL_WORD.fullmatch(words(k)) and isinstance(example[k], str)
        ]
        answers = [k for k in example if any(is_choices(record.get(k)) for record in sample)]
        keys.values = [] if usual_keys(example, role) else answers or levels * (len(levels) > 1)
    pair = (
        pair_keys({**example, **{key: sample[0].get(key) for key in keys.values}}, role) if keys.id else None
    )
    if pair and set(keys.values) <= set(pair) and not keys.text:
        keys.classes, keys.values, keys.titles = pair[0], [pair[1]], twin_key(example, *pair)
    elif _are_levels(sample, keys.values, options):
        sizes = [len({str(record.get(key)) for record in sample}) for key in keys.values]
        order = range(len(sizes)) if options.layout else top_down(keys.values, sizes)
        keys.values, keys.are_levels = [keys.values[at] for at in order], True
    elif keys.values:
        cells = [str(record.get(key)) for record in sample for key in keys.values]
        keys.flat = all(map(Numbers().is_code if role == "labels" else Numbers().holds, cells))
        keys.flat &= len(keys.values) > 1 or not headings.CLASS_WORD.fullmatch(words(keys.values[0]))
    elif keys.text:
        keys.values = [] if options.label_columns or role == "features" else usual_keys(example, role)[:1]
    else:
        _find_values(keys, example, name, role, options)
    if len(keys.values) == 1 and SCORE_WORD.fullmatch(words(keys.values[0])) and not keys.classes:
        keys.classes = _parallel_names(sample, example, keys.values[0])
    return keys


def usual_keys(record: dict[str, Any], role: Role) -> list[str]:
    """The keys that may hold what `role` asks for, the likeliest first."""
    by_words = {words(key): key for key in record}
    if role == "features":
        return [
            by_words[key]
            for key in _FEATURE_KEYS
            if isinstance(record.get(by_words.get(key, "")), list | dict)
        ]
    patterns = (TRUTH_WORD,) if role == "labels" else (SCORE_WORD, DECISION_WORD)
    sided = [
        key
        for name, key in by_words.items()
        if (any(pattern.fullmatch(name) for pattern in patterns) or (name, role) == ("results", "scores"))
        and not (SCORE_WORD.fullmatch(name) and isinstance(record[key], int | float))
    ]
    plain = [by_words[key] for key in _LABEL_KEYS if key in by_words]
    return sorted(sided, key=lambda key: headings.unfitness(key, role)) + plain


def _are_levels(sample: list[dict[str, Any]], chosen: list[str], options: ReadOptions) -> bool:
    if len(chosen) < 2 or any(
        isinstance(record.get(key), list | dict) for record in sample for key in chosen
    ):
        return False
    cells = [[str(record.get(key) or "") for record in sample] for key in chosen]
    return options.layout == "levels" if options.layout else are_levels(chosen, cells)


def _id_keys(record: dict[str, Any]) -> list[str]:
    keys = [key for key, value in record.items() if headings.names_id(key) and type(value) in (str, int)]
    keys = [key for key in keys if record[key] not in (0, 1) or "id" in words(key) or words(key) == "index"]
    return sorted(keys, key=lambda key: words(key) != "id")


def _find_values(keys: Keys, example: dict[str, Any], name: str, role: Role, options: ReadOptions) -> None:
    numeric = [key for key, value in example.items() if Numbers().holds(str(value))]
    nested = [key for key, value in example.items() if isinstance(value, list | dict)]
    usual = [
        key
        for key in usual_keys(example, role)
        if len(numeric) < 2 or not isinstance(example[key], int | float)
    ]
    if role == "scores" and options.label_columns in nested and not usual:
        usual = [options.label_columns]
    if usual or len(nested) == 1:
        keys.values = (usual or nested)[:1]
    elif numeric and not nested:
        is_kept = [role != "features" or not SPLIT_WORD.fullmatch(words(key)) for key in numeric]
        keys.values = [key for key, kept in zip(numeric, is_kept, strict=True) if kept]
        keys.flat = keys.is_open = True
    else:
        flag = {"labels": "--label-columns", "scores": "--score-columns", "features": "--feature-columns"}[
            role
        ]
        raise HmlcError(
            f"{name}: which of the keys {listing(nested or keys.seen)} holds the {role}? Name it with {flag}"
        )


def _parallel_names(sample: list[dict[str, Any]], example: dict[str, Any], scores: str) -> str | None:
    """The key that lists the classes of each record's list of scores."""
    for key in usual_keys(example, "scores"):
        pairs = [(record.get(key), record.get(scores)) for record in sample if record.get(scores)]
        if pairs and all(
            isinstance(names, list)
            and isinstance(numbers, list)
            and len(names) == len(numbers)
            and isinstance(names[0], str)
            for names, numbers in pairs
        ):
            return key
    return None
