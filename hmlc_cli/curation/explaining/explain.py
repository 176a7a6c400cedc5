"""Explaining one score of a solved file or of any model. The result is what `--format json` prints."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.curation.explaining import of_mlmg, removal
from hmlc_cli.curation.explaining.report import Entry, Reason, as_entries, line_of
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import HmlcError, UsageError, listing
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match, match_classes
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.maple import MapleModel
from hmlc_cli.learners.mlmg.model import MlMgModel
from hmlc_cli.learners.sparse import SparseModel
from hmlc_cli.learners.stored import Trained
from hmlc_cli.matrices import ScoreMatrix
from hmlc_cli.sparse.memory import vote_shares
from hmlc_cli.workflows import prediction


def explain_solved(data: DataFile, id_: str, class_: str) -> Entry:
    """A score of `solve-mlmg`, from the file that it wrote."""
    if not data.has("solver"):
        raise HmlcError(f"{data.name} was not last scored by `hmlc solve-mlmg`; give the model with --model")
    row, hierarchy = _row_of(id_, data.ids, f"{data.name} has no row"), data.hierarchy()
    solved, column = of_mlmg.in_file(data, row), _class_of(class_, hierarchy, data.name)
    return _explanation(
        data.ids[row], hierarchy, column, "mlmg", solved.scores[column], solved.parts(column), []
    )


def explain(
    trained: Trained, data: DataFile | None, id_: str, class_: str, runtime: Runtime, grid: int = 4
) -> Entry:
    """The score that `predict` gives. An ML-MG model needs no `data` for the rows that it solved."""
    if data is not None:
        prediction.adopt_classes(data, trained)
        trained, classes = prediction.with_classes_of(trained, data)
        runtime = prediction.with_top(runtime, data, data.n_rows, trained.usual_top)
        # The file may be of a later release, and call the class something else.
        (theirs,) = data.match_classes([class_], "--class").positions
        if theirs >= 0 and classes.columns[theirs] >= 0:
            class_ = trained.hierarchy.names[classes.columns[theirs]]
    file, model, hierarchy = trained.file, trained.model, trained.hierarchy
    column, evidence = _class_of(class_, hierarchy, file.name), []
    if data is not None:
        whole = trained.inputs(data, runtime.image_root)
        row = whole[np.array([_row_of(id_, data.ids, f"{data.name} has no row")])]
        id_ = row.ids[0]
        own = int(model.own_rows(row)[0]) if isinstance(model, MlMgModel) else -1
    elif isinstance(model, MlMgModel):
        own = _row_of(id_, model.ids, f"name a data file with the row, since {file.name} has not solved")
        id_ = model.ids[own]
    else:
        raise UsageError(f"{file.name} does not hold the row {id_!r}; name a data file that has it")

    if isinstance(model, MlMgModel):
        solved = of_mlmg.in_model(file, model, own) if own >= 0 else of_mlmg.as_new(file, model, row, runtime)
        scores, parts = solved.scores, solved.parts(column)
    else:
        scores = line_of(ScoreMatrix.of(model.predict(row, runtime)), 0)
        parts = [Reason("model", "", scores[column])]
    if isinstance(model, SparseModel):
        parts = _chances_under(line_of(model.assigned(row, runtime, hierarchy), 0), hierarchy, column)
        evidence = _voters(model, row, hierarchy, column)
    if own < 0:
        evidence += _removed(trained, row, whole, column, runtime, grid)
    score = line_of(trained.cohered(ScoreMatrix(scores[None])), 0)[column]
    if trained.distribution is None:
        parts += _raising(scores, hierarchy, column)
    else:
        parts.append(Reason("calibration", "", score - sum(part.amount for part in parts)))
    return _explanation(id_, hierarchy, column, trained.method, score, parts, evidence)


def _explanation(
    id_: str, hierarchy: Hierarchy, column: int, method: str, score: float, parts: list, evidence: list
) -> Entry:
    cell = {"id": id_, "class": hierarchy.names[column], "class_name": hierarchy.titles[column]}
    reasons = {"parts": list(as_entries(parts, hierarchy)), "evidence": list(as_entries(evidence, hierarchy))}
    return cell | {"method": method, "score": float(score)} | reasons


def _row_of(id_: str, ids: list[str], lacks: str) -> int:
    if (row := int(match([id_], ids)[0])) < 0:
        raise HmlcError(f"{lacks} {id_!r}; it has {listing(ids, 3)}")
    return row


def _class_of(spelling: str, hierarchy: Hierarchy, owner: str) -> int:
    found = match_classes([spelling], hierarchy, "--class", owner)
    if found.extra:
        raise HmlcError(found.message())
    return int(found.positions[0])


def _raising(scores: NDArray, hierarchy: Hierarchy, column: int) -> list[Reason]:
    """`predict` raises a class to the highest under it."""
    highest = max(hierarchy.lineage[:, [column]].nonzero()[0], key=scores.__getitem__)
    rise, facts = scores[highest] - scores[column], {"relation": "descendant", "score": scores[highest]}
    return [Reason("hierarchy", hierarchy.names[highest], rise, facts)] if rise else []


def _chances_under(assigned: NDArray, hierarchy: Hierarchy, column: int) -> list[Reason]:
    """The chance that the class is itself assigned, and what each class under it adds to those before."""
    chances, below = assigned.clip(0, 1 - 1e-6), hierarchy.lineage[:, [column]].nonzero()[0]
    found, left = [Reason("model", "", chances[column])], 1 - chances[column]
    for other in below[np.argsort(-chances[below], kind="stable")].tolist():
        if other != column and chances[other]:
            facts = {"relation": "descendant", "score": chances[other]}
            found.append(Reason("hierarchy", hierarchy.names[other], left * chances[other], facts))
            left *= 1 - chances[other]
    return found


def _voters(model: SparseModel, row: Inputs, hierarchy: Hierarchy, column: int) -> list[Reason]:
    """Each neighbour's share of the votes, negative if it lacks the class; and each companion's vote."""
    memory, cosines, found = model.indexer.memory, model.neighbors(row), []
    shares = vote_shares(cosines)
    has_class = (memory.labels[cosines.indices] @ hierarchy.lineage[:, [column]]).toarray().ravel() > 0
    for other, cosine, share, yes in zip(cosines.indices, cosines.data, shares.data, has_class, strict=True):
        facts = {"has_class": yes, "cosine": cosine}
        found.append(Reason("neighbor", memory.collection.ids[other], share if yes else -share, facts))
    votes, companions = (shares @ memory.labels).toarray()[0], memory.companions[[column]]
    for other, weight in zip(companions.indices, companions.data, strict=True):
        if votes[other]:
            facts = {"weight": weight, "votes": votes[other]}
            found.append(Reason("class", hierarchy.names[other], weight * votes[other], facts))
    return found


def _removed(
    trained: Trained, row: Inputs, whole: Inputs, column: int, runtime: Runtime, grid: int
) -> list[Reason]:
    def score(inputs: Inputs) -> NDArray:
        scores = trained.scores(inputs, runtime).take_columns(np.array([column]))
        return np.nan_to_num(scores.dense()[:, 0], neginf=0)

    found = removal.words(row, row.text[0], score) if row.text else []
    if row.features is not None:
        found += removal.features(row, whole.features, score)
    if isinstance(trained.model, MapleModel) and (images := row.images):
        from hmlc_cli.maple.inspection import falls_when_covered

        falls = falls_when_covered(trained.model.file, images, int(row.rows[0]), grid, runtime.device)
        found += removal.regions(images.preview(int(row.rows[0])).size, falls[..., column])
    return found
