"""Each row's shortlist of classes, and the evidence for each class on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from hmlc_cli.matrices.csr import only_cells
from hmlc_cli.matrices.products import (
    from_rows,
    largest,
    lengths,
    products_at,
    ranks,
    reduce_rows,
    spread,
    stack,
    top_products,
    unit_rows,
    values_at,
    with_values,
)
from hmlc_cli.sparse.memory import Memory, vote_shares
from hmlc_cli.text.vectoriser import title_of

RIDGE = 1.0
READS = 20_000  # entries of an index, in a search for classes
LIKELY = 15  # classes whose names, companions and relatives are followed


@dataclass(frozen=True)
class Effort:
    """How much work is done for each row."""

    thorough: bool = True  # parts of words and signs are terms too, and few classes get a linear model
    neighbors: int = 64  # nearest rows that vote
    candidates: int = 100  # classes on a shortlist
    depth: float = 1.0  # how far a search reads into its index
    reranker_rows: int = 15_000


FAST = Effort(thorough=False, neighbors=24, candidates=30, depth=0.3, reranker_rows=2500)


@dataclass(frozen=True)
class Evidence:
    """The shortlists as cells, which hold a first rough score, and for each cell a value of each kind."""

    cells: csr_array
    support: dict[str, NDArray[np.float32]]  # more speaks for the class
    context: dict[str, NDArray[np.float32]]  # about the row or the class alone: how far to trust the support
    named: NDArray[np.float32]  # near 1 if the class has no rows and the text holds its whole name

    def guesses(self) -> NDArray[np.float32]:
        """Logits from the neighbours' votes alone, as a table's columns have changed them."""
        return logit(np.clip(self.support.get("votes given the table", self.support["votes 0"]), 0.002, 0.95))

    def table(self) -> NDArray[np.float32]:
        """The reranker's input: the support, also as a share of the row's best, and the context."""
        support = np.array(list(self.support.values())).T
        best = spread(reduce_rows(np.maximum, support, self.cells), self.cells)
        columns = [np.arcsinh(30 * support), support / np.maximum(best, 0.01)]
        columns.append(np.array(list(self.context.values())).T)
        return np.ascontiguousarray(np.hstack(columns), np.float32)


def gather(
    memory: Memory, views: list[csr_array], binned: list[csr_array], texts: Sequence | None, effort: Effort
) -> Evidence:
    """For rows whose `views` and `binned` columns of a table are as a `Collection` holds its own."""
    collection, lessons = memory.collection, memory.lessons
    hierarchy, names = collection.hierarchy, collection.names
    scores: dict[str, csr_array] = {}
    factors: dict[str, tuple[csr_array, csr_array]] = {}
    of_row: dict[str, NDArray] = {}
    of_class: dict[str, NDArray] = {}
    proposals: list[tuple[float, csr_array]] = []
    voters, reads = [], int(effort.depth * READS)
    for number, (packed, queries) in enumerate(zip(collection.views, views, strict=True)):
        index = packed.index
        cosines = index.nearest(queries, effort.neighbors, memory.seen, effort.depth)
        voters.append(vote_shares(cosines))
        scores[f"votes {number}"] = voters[-1] @ memory.labels
        scores[f"ridge {number}"] = index.ridge_weights(cosines, RIDGE) @ memory.labels
        nearest = with_values(cosines, np.maximum(cosines.data, 0.01) ** 12) @ memory.labels
        scores[f"nearest {number}"] = with_values(nearest, nearest.data ** (1 / 12))
        factors[f"centroid {number}"] = queries, memory.centroids[number]
        of_row[f"nearest row {number}"] = reduce_rows(np.maximum, cosines.data, cosines)
        of_row[f"mean cosine {number}"] = reduce_rows(np.add, cosines.data, cosines) / effort.neighbors
        of_row[f"terms {number}"] = np.log1p(lengths(queries))
        proposals.append((2 if number == 0 else 1, scores[f"votes {number}"]))
    likely = largest(only_cells(scores["ridge 0"], scores["ridge 0"].data > 0), LIKELY)
    proposals.append((1, top_products(views[0], memory.centroid_lists, 50, reads)))
    scores["companions"] = top_products(likely, memory.companions, 200, 2000)
    proposals.append((0.5, scores["companions"]))
    factors["company"] = scores["votes 0"], memory.companions
    if lessons.sources.weak_rows:
        cosines = collection.weak.index.nearest(views[0], -(-effort.neighbors // 2), depth=effort.depth)
        scores["weak votes"] = vote_shares(cosines) @ lessons.guesses
        of_row["nearest weak row"] = reduce_rows(np.maximum, cosines.data, cosines)
        proposals.append((0.5, scores["weak votes"]))
    if names is not None and texts is not None:
        in_text, in_title = names.pieces_in(texts), names.pieces_in([title_of(text) for text in texts])
        echoed = unit_rows(likely, 1) @ names.pieces
        pieces = {
            "name in title": with_values(in_title, 1),
            "name in text": with_values(in_text, 1),
            "name repeated": with_values(in_text, np.log(in_text.data) / 2),
            "name like likely names": with_values(echoed, np.sqrt(np.minimum(echoed.data, 1))),
        }
        for kind, found in pieces.items():
            factors[kind] = found, names.shares
            if kind != "name repeated":
                proposals.append((0.7, top_products(found, names.lists, 30, reads)))
        of_class["name size"] = names.sizes
    if lessons.sources.relatives:
        scores["branch"] = scores["ridge 0"] @ hierarchy.lineage
        factors["parent"] = scores["ridge 0"], memory.parents
        factors["parent's branch"] = scores["branch"], memory.parents
        factors["lineage"] = scores["votes 0"] @ hierarchy.lineage, memory.mean_lineage
        branches = largest(likely @ hierarchy.lineage, 30)
        scores["share of parent"] = top_products(branches, memory.children, 200, 2000)
        proposals.append((0.5, scores["share of parent"]))
        of_class["level"], of_class["leaf"] = hierarchy.levels, hierarchy.is_leaf
    margins = [queries @ weights for queries, weights in zip(views, lessons.linear, strict=False)]
    proposals += [(2, only_cells(values, values.data > 0)) for values in margins[:1]]
    for bins, lists in zip(binned, memory.profile_lists, strict=True):
        proposals.append((1 / len(binned), top_products(bins, lists, 30, 200)))
    cells = _shortlist(proposals, memory.commonest, effort.candidates)
    support = {kind: values_at(matrix, cells) for kind, matrix in scores.items()}
    support |= {kind: products_at(*pair, cells) for kind, pair in factors.items()}
    support["proposals"] = cells.data
    context = {kind: spread(values, cells) for kind, values in of_row.items()}
    context |= {kind: values[cells.indices] for kind, values in of_class.items()}
    context["rows"] = np.log1p(memory.counts[cells.indices])
    context["few rows"] = 1 / (1 + memory.counts[cells.indices])
    for number, values in enumerate(margins):
        margin = context[f"margin {number}"] = values_at(values, cells)
        context[f"lead {number}"] = _lead(margin, cells)
    lifts = [profile.lift(bins, cells) for bins, profile in zip(binned, memory.profiles, strict=True)]
    context |= {f"lift {number}": lift for number, lift in enumerate(lifts)}
    if lifts:
        # One near neighbour can take all the votes, so the classes' frequencies have a share too.
        prior = (support["votes 0"] + memory.counts[cells.indices] / max(memory.seen.sum(), 1) / 2) / 1.5
        surprise = context["lift over the likeliest"] = _over_likeliest(np.sum(lifts, axis=0), prior, cells)
        support["votes given the table"] = (prior * np.exp(surprise.clip(max=20))).astype(np.float32)
    for number, shares in enumerate(voters if lessons.sources.abstentions else []):
        # A neighbour whose cell is unknown abstains.
        known = context[f"known {number}"] = collection.known.share(shares, cells)
        for kind in (f"votes {number}", f"ridge {number}"):
            support[kind] /= np.maximum(known, 0.05)
    named = np.zeros(cells.nnz, np.float32)
    if "name in text" in support:
        named = (support["name in text"] ** 4 + support["name in title"] ** 4) / 2
    return Evidence(cells, support, context, named * (memory.counts[cells.indices] == 0))


def _lead(values: NDArray[np.float32], cells: csr_array) -> NDArray[np.float32]:
    """How far each cell is above the best other cell of its row."""
    best = spread(reduce_rows(np.maximum, values, cells), cells)
    second = spread(reduce_rows(np.maximum, np.where(values < best, values, -1), cells), cells)
    return values - np.where(values < best, best, second)


def _over_likeliest(lifts: NDArray, prior: NDArray, cells: csr_array) -> NDArray[np.float32]:
    """Each cell's lift, less that of the classes which the row's text suggests."""
    shares = unit_rows(with_values(cells, prior + 1e-6), 1).data
    expected = reduce_rows(np.add, shares * np.exp(lifts.clip(-30, 30)), cells)
    return lifts - spread(np.log(expected), cells)


def _shortlist(proposals: list[tuple[float, csr_array]], by_frequency: NDArray, size: int) -> csr_array:
    """Merge rankings by reciprocal rank, which needs no common scale. The commonest classes fill any room."""
    rows, commonest = proposals[0][1].shape[0], by_frequency[:size]
    filler = np.tile(1e-4 / np.arange(1, len(commonest) + 1), rows)
    filled = from_rows(filler, np.tile(commonest, rows), np.full(rows, len(commonest)), len(by_frequency))
    best = stack([largest(scores, size) for _, scores in proposals])
    weights = np.repeat([weight for weight, _ in proposals], rows)
    rankings = stack([filled, with_values(best, spread(weights, best) / (5 + ranks(best)))])
    own = np.arange(rankings.shape[0]).reshape(1 + len(proposals), rows).T  # the rankings of each row
    adding = from_rows(np.ones(own.size), own.ravel(), np.full(rows, own.shape[1]), own.size)
    return largest(stack([adding @ rankings]), size)
