"""What the sparse method saw in a row: its nearest rows, and the classes that go with their labels."""

import numpy as np

from hmlc_cli.curation.explaining.reasons import Reason, line_of
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.sparse import SparseModel
from hmlc_cli.sparse.memory import vote_shares


def parts(
    model: SparseModel, inputs: Inputs, hierarchy: Hierarchy, column: int, runtime: Runtime
) -> list[Reason]:
    """The chance that the class is itself assigned, and what each class under it adds to those before."""
    chances = line_of(model.assigned(inputs, runtime, hierarchy), 0).clip(0, 1 - 1e-6)
    below = model.indexer.collection.tree.lineage[:, [column]].nonzero()[0]
    found, left = [Reason("model", "", chances[column])], 1 - chances[column]
    for other in below[np.argsort(-chances[below], kind="stable")].tolist():
        if other != column and chances[other]:
            facts = {"relation": "descendant", "score": chances[other]}
            found.append(Reason("hierarchy", hierarchy.names[other], left * chances[other], facts))
            left *= 1 - chances[other]
    return found


def evidence(model: SparseModel, inputs: Inputs, hierarchy: Hierarchy, column: int) -> list[Reason]:
    """Each neighbour's share of the votes, negative if it lacks the class; and each companion's vote."""
    indexer, memory = model.indexer, model.indexer.memory
    cosines = model.neighbors(inputs)
    shares = vote_shares(cosines)
    has = (
        memory.labels[cosines.indices] @ indexer.collection.tree.lineage[:, [column]]
    ).toarray().ravel() > 0
    found = [
        Reason(
            "neighbor", model.ids[row], share if yes else -share, {"cosine": cosine, "has_class": bool(yes)}
        )
        for row, cosine, share, yes in zip(cosines.indices, cosines.data, shares.data, has, strict=True)
    ]
    votes, companions = (shares @ memory.labels).toarray()[0], memory.companions[[column]]
    return found + [
        Reason(
            "class", hierarchy.names[other], weight * votes[other], {"weight": weight, "votes": votes[other]}
        )
        for other, weight in zip(companions.indices, companions.data, strict=True)
        if votes[other]
    ]
