"""Explaining one score of a solved file or of any model."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.curation.explaining import of_mlmg, of_sparse, removal
from hmlc_cli.curation.explaining.reasons import Explanation, Reason, line_of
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
from hmlc_cli.workflows import prediction


def explain_solved(data: DataFile, id_: str, class_: str) -> Explanation:
    """A score of `solve-mlmg`, from the file that it wrote."""
    if not data.has("solver"):
        raise HmlcError(
            f"{data.name} was not last scored by `hmlc solve-mlmg`, so it holds no reasons for its scores"
            "\ngive the model with --model"
        )
    row, hierarchy = _row_of(id_, data.ids, f"{data.name} has no row"), data.hierarchy()
    solved, column = of_mlmg.in_file(data, row), _class_of(class_, hierarchy, data.name)
    score, parts = float(solved.scores[column]), solved.parts(column)
    return Explanation(data.ids[row], data.classes[column], "mlmg", score, parts, [], hierarchy)


def explain(
    trained: Trained, data: DataFile | None, id_: str, class_: str, runtime: Runtime, grid: int = 4
) -> Explanation:
    """The score that `predict` gives. An ML-MG model needs no `data` for the rows that it solved."""
    if data is not None:
        trained, classes = prediction.with_classes_of(trained, data)
        runtime = prediction.with_top(runtime, data, data.n_rows, trained.usual_top)
        # The file may be of a later release, and call the class something else.
        (theirs,) = data.match_classes([class_], "--class").positions
        if theirs >= 0 and classes.columns[theirs] >= 0:
            class_ = trained.hierarchy.names[classes.columns[theirs]]
    file, model, hierarchy = trained.file, trained.model, trained.hierarchy
    column = _class_of(class_, hierarchy, file.name)

    def finished(id_: str, scores: NDArray, parts: list[Reason], evidence: list[Reason]) -> Explanation:
        if trained.distribution is None:
            parts += _raising(scores, hierarchy, column)
            score = float(hierarchy.propagate_max(scores)[column])
        else:
            score = float(line_of(trained.cohered(ScoreMatrix(scores[None])), 0)[column])
            parts.append(Reason("calibration", "", score - sum(part.amount for part in parts)))
        return Explanation(id_, hierarchy.names[column], trained.method, score, parts, evidence, hierarchy)

    if data is None:
        if not isinstance(model, MlMgModel):
            raise UsageError(f"{file.name} does not hold the row {id_!r}; name a data file that has it")
        own = _row_of(id_, model.ids, f"name a data file with the row, since {file.name} has not solved")
        solved = of_mlmg.in_model(file, model, own)
        return finished(model.ids[own], solved.scores, solved.parts(column), [])
    whole = trained.inputs(data, runtime.image_root)
    row = whole[np.array([_row_of(id_, data.ids, f"{data.name} has no row")])]
    if isinstance(model, MlMgModel) and (own := int(model.own_rows(row)[0])) >= 0:
        solved = of_mlmg.in_model(file, model, own)
        return finished(row.ids[0], solved.scores, solved.parts(column), [])
    scores, evidence = line_of(ScoreMatrix.of(model.predict(row, runtime)), 0), []
    if isinstance(model, MlMgModel):
        parts = of_mlmg.as_new(file, model, row, runtime).parts(column)
    elif isinstance(model, SparseModel):
        parts = of_sparse.parts(model, row, hierarchy, column, runtime)
        evidence = of_sparse.evidence(model, row, hierarchy, column)
    else:
        parts = [Reason("model", "", scores[column])]
    return finished(
        row.ids[0], scores, parts, evidence + _removed(trained, row, whole, column, runtime, grid)
    )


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
    raised, highest = hierarchy.propagate_max(scores), column
    while raised[highest] > scores[highest]:
        highest = max(hierarchy.children[highest], key=raised.__getitem__)
    facts = {"relation": "descendant", "score": scores[highest]}
    rise = scores[highest] - scores[column]
    return [Reason("hierarchy", hierarchy.names[highest], rise, facts)] if rise else []


def _removed(
    trained: Trained, row: Inputs, whole: Inputs, column: int, runtime: Runtime, grid: int
) -> list[Reason]:
    def score(inputs: Inputs) -> NDArray:
        scores = trained.scores(inputs, runtime).take_columns(np.array([column]))
        return np.nan_to_num(scores.dense()[:, 0], neginf=0)

    found = []
    if row.text is not None:
        found += removal.words(row, score)
    if row.features is not None:
        found += removal.features(row, whole, score)
    if isinstance(trained.model, MapleModel) and row.images is not None:
        from hmlc_cli.maple.launch.devices import visible_devices
        from hmlc_cli.maple.occlusion import falls_when_covered

        with runtime.stages("covering regions") as progress:
            where = (row.images, int(row.rows[0]), grid, visible_devices(runtime.device)[0], progress)
            found += removal.regions(row, falls_when_covered(trained.model.file, *where)[..., column])
    return found
