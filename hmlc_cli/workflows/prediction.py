"""Applying a model of any kind to a data file, in the terms of that file's classes."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.attach import add_classes, attach_hierarchy
from hmlc_cli.data.closure import raised
from hmlc_cli.data.codes import SPLIT_NAMES, TEST
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.rules import Rule, own_shares, summed_upward
from hmlc_cli.data.shards import Shard, make_shard
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import ClassMatch, match_classes
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.stored import Trained
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix, ScoreMatrix
from hmlc_cli.matrices.cell_matrix import MOST_DENSE_CELLS
from hmlc_cli.matrices.csr import moves
from hmlc_cli.reading.opening import Spec, open_source
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_inputs
from hmlc_cli.workflows.updating.release import apply_release

log = logging.getLogger(__name__)


def open_rows(spec: Spec, trained: Trained, options: ReadOptions) -> DataFile:
    """A data file as it is, or a new one of a table's or some records' rows, encoded by the model."""
    source = open_source(spec)
    if source.kind == "hdf5" and source.part is None:
        return DataFile.from_stream(source.plain_path.open("rb"), source.name)
    if "text" in trained.kinds and not (trained.columns.text or options.text):
        raise HmlcError(
            f"{trained.file.name} does not say which columns hold its text; name them with --text"
        )
    wanted = replace(trained.columns, text=()) if options.text else trained.columns
    rows = read_inputs(source, wanted, options)
    features = rows.values if "features" in trained.kinds else None
    columns = rows.columns or Columns.named(rows.names or ())
    return Inputs.of_values(source.name, rows.ids, features, rows.text, columns).as_file([])


def adopt_classes(
    data: DataFile,
    trained: Trained,
    vocabulary: Hierarchy | None = None,
    renames: Mapping[str, str] | None = None,
) -> None:
    """Give a file what it lacks of the model's classes and hierarchy, and then any other `vocabulary`."""
    theirs = trained.file.vocabulary()
    if not any(map(data.has, ("labels", "truth", "hierarchy"))):
        data.set_classes(trained.hierarchy.names)
        data.set_hierarchy(trained.hierarchy, ~trained.hierarchy.is_leaf, theirs)
    elif vocabulary is None and not data.has("hierarchy") and (len(theirs.edges) or theirs.info):
        attach_hierarchy(data, theirs)
    if vocabulary is not None and _is_release(vocabulary, data):  # which retires the classes that it drops
        apply_release(data, vocabulary, renames or {})
        vocabulary, renames = data.vocabulary(), None
    if vocabulary is not None:
        attach_hierarchy(data, vocabulary, renames, all_leaves=trained.model.reads_names)
    # Lists of labels name only the classes that occur. Without the others, wrong suggestions would vanish.
    if data.attrs("truth").get("listed") or (data.has("labels") and _only_positives(data.label_matrix())):
        add_classes_of(trained, data)


def _is_release(vocabulary: Hierarchy, data: DataFile) -> bool:
    """Whether it has most classes of the file's hierarchy. Any other only adds its own."""
    own = data.hierarchy().over([data.classes[column] for column in np.flatnonzero(~data.derived())])
    return data.has("hierarchy") and 2 * len(match_classes(own, vocabulary).extra) < len(own)


def _only_positives(labels: LabelMatrix) -> bool:
    return bool((labels == POSITIVE).count()) and not (labels == NEGATIVE).count()


def add_classes_of(trained: Trained, data: DataFile, unknown: bool = False) -> None:
    """Add the model's classes that the file lacks and has not retired: as negatives, or else `unknown`."""
    match = data.match_classes(trained.hierarchy, trained.file.name)
    lacking = [i for i in np.flatnonzero(match.positions < 0).tolist() if i not in match.retired]
    if lacking:
        theirs = trained.file.vocabulary().respelled(
            dict(zip(trained.hierarchy.names, match.names, strict=True))
        )
        add_classes(data, [match.names[i] for i in lacking], theirs, unknown)


def choose_rows(data: DataFile, which: str | None) -> NDArray[np.int64]:
    """The rows of a split, or all; by default the test rows if there are any."""
    split = data.split()
    which = which or ("test" if (split == TEST).any() else "all")
    rows = np.arange(data.n_rows) if which == "all" else np.flatnonzero(split == SPLIT_NAMES.index(which))
    if not len(rows):
        raise HmlcError(f"{data.name} has no {which} rows; make some with `hmlc split`, or give --rows all")
    return rows


def predict(
    trained: Trained,
    data: DataFile,
    rows: NDArray,
    runtime: Runtime,
    coherent: bool = True,
    shard: Shard | None = None,
    assigned: bool = False,
) -> Container:
    """`data` with /scores for `rows` and NaN elsewhere, or with `shard` its part of that."""
    trained, match = with_classes_of(trained, data)
    inputs, is_same = trained.inputs(data, runtime.image_root), _is_same(match, trained.hierarchy)
    is_distribution = trained.distribution is not None and (coherent or assigned)
    attrs = trained.record_in(data, inputs).store(data)
    if is_distribution or trained.distribution is None:  # else the scores are not those that the rule is for
        attrs |= _carried(trained.rule.over(match.columns), is_same, runtime.top).attrs()
    runtime = with_top(runtime, data, data.n_rows, trained.usual_top)
    attrs |= {"method": trained.method, "coherent": coherent and not assigned, "predicted_rows": len(rows)}
    optional = {"model": trained.file.root_attrs.get("digest"), "top": runtime.top, "assigned": assigned}
    attrs |= {key: value for key, value in optional.items() if value}

    rows = rows if shard is None else rows[shard.part(len(rows))]
    scores = trained.scores(inputs[rows], runtime, coherent, assigned)
    if is_distribution and not is_same:
        scores = _moved_shares(scores, match, trained.hierarchy, assigned).held_like(scores)
    elif is_same or assigned:
        scores = match.take(scores, -np.inf)
    else:
        parents = None if coherent else match.columns < 0
        scores = raised(match.take(scores, -np.inf), match.known, parents).held_like(scores)
    if shard is not None:
        return make_shard(data, shard, "scores", rows, {"scores": scores}, attrs)
    data.update("scores", scores.place_rows(rows, data.n_rows, np.nan), attrs)
    return data


def _carried(rule: Rule, same_classes: bool, top: int | None) -> Rule:
    """A model's rule, less what other classes or a cut to the `top` may have made untrue."""
    if (promise := rule.promise) and (not same_classes or (top and promise.measure == "recall")):
        checked = "with no --top" if same_classes else "on the model's own classes"
        log.warning("--%s %g was checked %s, so is approximate here", promise.measure, promise.level, checked)
        rule = replace(rule, promise=replace(promise, exact=False))
    return replace(rule, to_leaves=rule.to_leaves and same_classes)


def with_top(runtime: Runtime, data: DataFile, rows: int, top: int) -> Runtime:
    """Too many scores are cut to each row's `top` best, unless --top says how many."""
    is_large = (data.holds_sparse or data.has("text")) and rows * data.n_classes > MOST_DENSE_CELLS
    if runtime.top or not is_large or 2 * top > data.n_classes:
        return runtime
    log.info("keeping each row's %d best classes at most, and their ancestors; --top changes that", top)
    return replace(runtime, top=top)


def with_classes_of(trained: Trained, data: DataFile) -> tuple[Trained, ClassMatch]:
    """The model, with the file's other classes too if it can tell them by name, and where its classes lie."""
    ours, theirs, name = data.hierarchy(), trained.hierarchy, trained.file.name
    match = data.match_classes(theirs, name)
    new = match.lacking(ours.is_leaf)
    if new and trained.model.reads_names:
        log.info(
            "scoring %s with no training row by name alone: %s", counted(len(new), "class"), listing(new)
        )
        known = np.flatnonzero(match.columns >= 0).tolist()
        both = theirs.joined(ours.respelled({ours.names[c]: theirs.names[match.columns[c]] for c in known}))
        trained = trained.extended(both)
        match, new = data.match_classes(both, name), []
    if (match.positions < 0).all():
        match.require(
            ours.is_leaf, "use the model trained on these classes, or give the rows without their labels"
        )
    if new or match.extra:
        log.log(logging.WARNING if new else logging.INFO, "%s", match.message(ours.is_leaf))
    return trained, match


def _is_same(match: ClassMatch, theirs: Hierarchy) -> bool:
    """Whether the two have the same classes and edges, in any order."""
    if len(theirs) != len(match.known) or (match.columns < 0).any():
        return False
    return sorted(match.positions[theirs.edges].tolist()) == sorted(match.known.edges.tolist())


def _moved_shares(scores: ScoreMatrix, match: ClassMatch, theirs: Hierarchy, assigned: bool) -> ScoreMatrix:
    """A distribution over other classes. Merged ones add up, and one that is gone leaves its share above."""
    places = match.positions.copy()
    for parent, child in theirs.edges_upward[::-1].tolist():
        places[child] = places[parent] if places[child] < 0 else places[child]
    shares = scores.stored if assigned else own_shares(scores.stored, theirs)
    shares = shares @ moves(places, len(match.known))
    return ScoreMatrix.of(shares if assigned else summed_upward(shares, match.known), -np.inf)
