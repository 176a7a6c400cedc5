"""The instance graph of a data file: building it, storing it with its settings, and reading it back."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hmlc_cli.data.container import Container
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.records import load_record, store_record
from hmlc_cli.data.shards import Joined, Shard, make_shard
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.approx import ApproximateSearch, QuantisedSearch
from hmlc_cli.graph.exact import TILE_COLUMNS, TILE_ROWS, CosineNeighbors, ExactSearch, Neighbors
from hmlc_cli.graph.growing import grown_neighbors
from hmlc_cli.graph.scaling import Features, ScaleMethod, Scaling, check_features, stored_values
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.graph.weights import balancing_factors, bandwidths, instance_weights, rescaled
from hmlc_cli.progress import Progress, silent
from hmlc_cli.resources import require_memory, thread_count

if TYPE_CHECKING:
    from hmlc_cli.text.vectoriser import TextVectoriser

log = logging.getLogger(__name__)

PATH, NETWORKS = "graph/instances", "graph/instances/networks"
EARLIER = "graph/earlier"  # the graph of the rows that a file had before it gained others
MOST_EXACT_WORK = 2e12  # n * n * (d + 32): about a minute on two cores
MOST_EXACT_PRODUCTS = 5e9  # of sparse features: about as long
MOST_QUANTISED_COLUMNS = 2048
FEWEST_APPROX_ROWS = 64
RECALL_SLACK = 0.02  # about the error of its measurement


@dataclass
class Found:
    """Neighbours of some rows, and how they were found."""

    neighbors: Neighbors
    settings: GraphSettings  # with `method` resolved
    recall: float  # 1 if exact, else measured on a sample


@dataclass
class Texts:
    """Some texts as points, and what makes others so."""

    vectoriser: "TextVectoriser"
    points: sparse.csr_array

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Texts":
        from hmlc_cli.graph.text import TextVectoriser, text_points

        vectoriser = TextVectoriser.fit(texts)
        return cls(vectoriser, text_points(vectoriser, texts))

    def neighbors(
        self, settings: GraphSettings, rows: slice | None = None, progress: Progress = silent
    ) -> Found:
        from hmlc_cli.graph.text import by_cosine

        settings = replace(settings, scale="none", impute=False)
        _check_size(self.points, settings)
        found = find_neighbors(self.points, settings, rows, None, progress)
        return replace(
            found, neighbors=by_cosine(found.neighbors, self.points[rows] if rows else self.points)
        )

    def graph(self, settings: GraphSettings, progress: Progress = silent) -> "Graph":
        return replace(Graph.joining(self.neighbors(settings, None, progress), None), text=self)


@dataclass
class Graph:
    """W_X and, if it was made from features or text, what it takes to join a new row to it."""

    weights: sparse.csr_array
    settings: GraphSettings | None = None
    scaling: Scaling | None = None
    per_row: dict[str, NDArray] = field(default_factory=dict)
    recall: float = 1.0
    text: Texts | None = None  # a file does not keep this
    networks: dict[str, sparse.csr_array] = field(default_factory=dict)  # those that the user brought

    @property
    def is_network(self) -> bool:
        """Whether it says something that the features and the text do not."""
        return self.settings is None

    @property
    def is_of_text(self) -> bool:
        return self.settings is not None and self.scaling is None

    @classmethod
    def of(cls, data: DataFile) -> "Graph":
        if not data.has(f"{PATH}/reach"):
            paths = (
                [f"{NETWORKS}/{n}" for n in range(len(data.children(NETWORKS)))] if data.has(NETWORKS) else []
            )
            return cls(read_graph(data), networks={data.attrs(p)["name"]: data.read_sparse(p) for p in paths})
        names = [name for name in ("bandwidths", "reach", "factors") if data.has(f"{PATH}/{name}")]
        per_row, scaling = (
            {name: data.read(f"{PATH}/{name}") for name in names},
            load_record(data, f"{PATH}/scaling", Scaling) if data.has(f"{PATH}/scaling") else None,
        )
        return cls(read_graph(data), GraphSettings.from_attrs(data.attrs(PATH)), scaling, per_row)

    @classmethod
    def joining(cls, found: Found, scaling: Scaling | None) -> "Graph":
        weights, per_row = weigh(found.neighbors, found.settings)
        if isolated := np.count_nonzero(np.diff(weights.indptr) == 0):
            hint = "another --scale may help" if scaling else "they share no word with another"
            log.info("no neighbour is near enough to %s; %s", counted(isolated, "row"), hint)
        return cls(weights, found.settings, scaling, per_row, found.recall)

    def store(self, data: DataFile) -> None:
        """In place of the file's graph, and of the scores that came from that."""
        data.update(PATH, self.weights)
        self.put(data)

    def put(self, data: DataFile) -> None:
        data.put(PATH, self.weights, asdict(self.settings) | {"recall": self.recall} if self.settings else {})
        for name, values in self.per_row.items():
            data.put(f"{PATH}/{name}", values)
        if self.scaling:
            store_record(data, f"{PATH}/scaling", self.scaling)
        for number, (name, network) in enumerate(self.networks.items()):
            data.put(f"{NETWORKS}/{number}", network, {"name": name})
        data.drop(EARLIER)


@dataclass
class Earlier:
    """What spares a search among the first rows: their edges, and how they were found."""

    weights: sparse.csr_array
    settings: GraphSettings
    scaling: Scaling | None
    reach: NDArray[np.float64]
    recall: float


def make_room(data: DataFile) -> None:
    """Once a file has gained rows: leave them untied in a network, or set aside a graph for `build_graph`."""
    if not data.has(PATH):
        return
    graph = Graph.of(data)
    if graph.settings is None:
        for weights in (graph.weights, *graph.networks.values()):
            weights.resize((data.n_rows, data.n_rows))
        graph.put(data)
        return
    recall = data.attrs(PATH).get("recall", 1.0)
    data.drop(PATH)
    store_record(
        data, EARLIER, Earlier(graph.weights, graph.settings, graph.scaling, graph.per_row["reach"], recall)
    )


def scaled_features(data: DataFile, scale: ScaleMethod, impute: bool) -> Features:
    features = data.features()
    check_features(features, data.ids, data.name, scale, impute)
    return Scaling.fit(features, scale, impute).apply(features)


def find_neighbors(
    points: Features,
    settings: GraphSettings,
    rows: slice | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> Found:
    """Enough neighbours of each row for the graph and for its bandwidths."""
    n, d = points.shape
    rows = rows or slice(0, n)
    count = min(max(settings.k, settings.bandwidth_neighbor), n - 1)
    large = device is None and is_slow(points)
    approx = (
        settings.method == "approx" or (settings.method == "auto" and large)
    ) and n >= FEWEST_APPROX_ROWS
    if isinstance(points, sparse.csr_array) and (
        device
        or points.nnz > 0.1 * n * d
        or (approx and settings.method == "approx" and d <= MOST_QUANTISED_COLUMNS)
    ):
        require_memory(8.0 * n * d, f"a dense copy of {n:,} x {d:,} sparse features")
        points = points.toarray()
    exact = ExactSearch(points)
    if approx:
        search = _approximate_search(points)(exact, count, settings.target_recall, settings.seed)
        log.info("approximate search: measured recall %.3f", search.recall)
        return Found(search.of_points(rows, progress), replace(settings, method="approx"), search.recall)
    wanted = np.arange(rows.start, rows.stop)
    if device and count:
        from hmlc_cli.graph.device import search_on_device

        neighbors = search_on_device(exact, count, wanted, device, progress)
    else:
        neighbors = exact.of_points(count, wanted, progress)
    return Found(neighbors, replace(settings, method="exact"), 1.0)


def is_slow(points: Features) -> bool:
    """Whether an exact search among them would take minutes."""
    n, d = points.shape
    if not isinstance(points, sparse.csr_array) or points.nnz > 0.1 * n * d:
        return n * n * (d + 32) > MOST_EXACT_WORK
    return np.square(np.bincount(points.indices), dtype=float).sum() + n * n > MOST_EXACT_PRODUCTS


def _approximate_search(points: Features) -> type[ApproximateSearch]:
    if not sparse.issparse(points):
        return QuantisedSearch
    from hmlc_cli.graph.inverted import InvertedSearch

    return InvertedSearch


def make_graph(
    features: Features, settings: GraphSettings, progress: Progress = silent, device: str | None = None
) -> Graph:
    _check_size(features, settings)
    scaling = Scaling.fit(features, settings.scale, settings.impute)
    return Graph.joining(find_neighbors(scaling.apply(features), settings, None, device, progress), scaling)


def build_graph(
    data: DataFile, settings: GraphSettings, device: str | None = None, progress: Progress = silent
) -> Graph:
    """Write W_X from /features, or else from /text, to /graph/instances."""
    earlier = load_record(data, EARLIER, Earlier) if data.has(EARLIER) else None
    if _reads_text(data, settings, device):
        texts = Texts.of(data.text())
        graph = _grown(earlier, texts, settings, progress) or texts.graph(settings, progress)
    else:
        features = data.features()
        check_features(features, data.ids, data.name, settings.scale, settings.impute)
        graph = _grown(earlier, features, settings, progress) or make_graph(
            features, settings, progress, device
        )
    graph.store(data)
    return graph


def _grown(
    earlier: Earlier | None, inputs: Features | Texts, settings: GraphSettings, progress: Progress
) -> Graph | None:
    """The graph from an earlier one with the same settings, whose scaling it keeps; or None."""
    if earlier is None or settings not in (earlier.settings, replace(earlier.settings, method="auto")):
        return None
    if not settings.bandwidth_neighbor <= settings.k < len(earlier.reach):
        return None
    if isinstance(inputs, Texts):  # new texts change the weights of words, so all distances move a little
        from hmlc_cli.graph.text import by_cosine

        grown = grown_neighbors(inputs.points, earlier.weights, None, settings.k, progress)
        grown = grown and (by_cosine(grown[0], inputs.points), grown[1])
    elif earlier.scaling and len(earlier.scaling.factor) == inputs.shape[1]:
        grown = grown_neighbors(
            earlier.scaling.apply(inputs), earlier.weights, earlier.reach, settings.k, progress
        )
    else:
        return None
    if grown is None or grown[1] < min(earlier.recall, settings.target_recall) - RECALL_SLACK:
        return None
    log.info(
        "extended the graph of the first %s: measured recall %.3f",
        counted(len(earlier.reach), "row"),
        grown[1],
    )
    found = Found(
        grown[0], earlier.settings if grown[1] == 1 else replace(settings, method="approx"), grown[1]
    )
    return Graph.joining(found, None if isinstance(inputs, Texts) else earlier.scaling)


def build_shard(
    data: DataFile,
    settings: GraphSettings,
    shard: Shard,
    device: str | None = None,
    progress: Progress = silent,
) -> Container:
    """The neighbours of one share of the rows, for `finish_shards`."""
    rows = shard.part(data.n_rows)
    if _reads_text(data, settings, device):
        texts = Texts.of(data.text())
        points, found = texts.points, texts.neighbors(settings, rows, progress)
    else:
        points = scaled_features(data, settings.scale, settings.impute)
        _check_size(points, settings)
        found = find_neighbors(points, settings, rows, device, progress)
    digest = hashlib.sha256(np.ascontiguousarray(stored_values(points)).data).hexdigest()
    attrs = asdict(found.settings) | {"recall": found.recall, "features": digest}
    return make_shard(data, shard, PATH, np.arange(rows.start, rows.stop), vars(found.neighbors), attrs)


def finish_shards(joined: Joined) -> None:
    settings = GraphSettings.from_attrs(joined.attrs)
    scaling, neighbors = None, CosineNeighbors(**joined.arrays)
    if joined.data.has("features"):
        scaling = Scaling.fit(joined.data.features(), settings.scale, settings.impute)
    found = Found(Neighbors(**joined.arrays) if scaling else neighbors, settings, joined.attrs["recall"])
    Graph.joining(found, scaling).store(joined.data)


def _reads_text(data: DataFile, settings: GraphSettings, device: str | None) -> bool:
    if data.has("features") or not data.has("text"):
        return False
    if device or settings.scale != "none" or settings.bandwidth_neighbor != GraphSettings.bandwidth_neighbor:
        raise HmlcError(
            f"{data.name} has text and no features, so --scale, --bandwidth-neighbor and --device do not "
            "apply; leave them out, or run `hmlc embed` first"
        )
    return True


def weigh(neighbors: Neighbors, settings: GraphSettings) -> tuple[sparse.csr_array, dict[str, NDArray]]:
    """W_X, and what joining a new row to it takes."""
    widths, nearest = bandwidths(neighbors, settings.bandwidth_neighbor), neighbors.nearest(settings.k)
    weights = instance_weights(nearest, widths)
    per_row = {"bandwidths": widths, "reach": nearest.distances.max(axis=1, initial=0)}
    if settings.balance:
        per_row["factors"] = balancing_factors(weights)
        weights = rescaled(weights, per_row["factors"])
    return weights, per_row


def read_graph(data: DataFile) -> sparse.csr_array:
    """W_X, checked, since anyone may have written it and the certificate relies on its symmetry."""
    data.require(PATH)
    weights = data.read_sparse(PATH)
    weights = weights if weights.dtype.kind == "f" else weights.astype(np.float32)
    if weights.nnz and not (weights.data.min() >= 0 and np.isfinite(weights.data.max())):
        raise data.error(PATH, "has a negative or non-finite weight")
    if weights.diagonal().any():
        raise data.error(PATH, "joins a row to itself; its diagonal must be zero")
    transposed = weights.T.tocsr()
    if (weights != transposed).nnz:
        if abs(weights - transposed).max() > 1e-5 * weights.max():
            raise data.error(PATH, "is not symmetric; store max(W, W'), or run `hmlc knn-graph`")
        weights = weights.maximum(transposed)
    return weights


def _check_size(points: Features, settings: GraphSettings) -> None:
    if min(settings.k, settings.bandwidth_neighbor) < 1:
        raise HmlcError("k and the bandwidth neighbour must be at least 1")
    n, d = points.shape
    if settings.k >= n:
        log.info("k is %d but there are %s, so every row joins all others", settings.k, counted(n, "row"))
    pairs = n * min(max(settings.k, settings.bandwidth_neighbor), n)
    features = 0 if sparse.issparse(points) else 8.0 * n * d
    tiles = 13.0 * thread_count() * min(TILE_ROWS, n) * min(TILE_COLUMNS, n)
    require_memory(features + tiles + 60.0 * pairs, f"the graph of {n:,} rows x {d:,} features")
