"""The instance graph of a data file: building it, storing it with its settings, and reading it back."""

import hashlib
import logging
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
from hmlc_cli.graph.exact import TILE_COLUMNS, TILE_ROWS, CosineNeighbors, ExactSearch, Neighbors
from hmlc_cli.graph.scaling import Features, Scaling, check_features, stored_values
from hmlc_cli.graph.settings import GraphSettings
from hmlc_cli.graph.weights import by_cosine, weigh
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
ALL = slice(None)


@dataclass
class Points:
    """Rows as points: scaled features, or the words of texts. It also has what makes other rows so."""

    values: Features
    scaling: Scaling | None = None
    vectoriser: "TextVectoriser | None" = None

    @classmethod
    def of(cls, inputs: Features | list[str], settings: GraphSettings) -> "Points":
        if isinstance(inputs, list):
            from hmlc_cli.text.vectoriser import TextVectoriser

            vectoriser = TextVectoriser.fit(inputs)
            return cls(vectoriser.points(inputs), None, vectoriser)
        scaling = Scaling.fit(inputs, settings.scale, settings.impute)
        return cls(scaling.apply(inputs), scaling)

    def neighbors(self, settings: GraphSettings, rows: slice = ALL, device: str | None = None) -> Neighbors:
        _check_size(self.values, settings)
        found = find_neighbors(self.values, settings, rows, device)
        return by_cosine(found, self.values[rows]) if self.vectoriser else found


@dataclass
class Graph:
    """W_X and, if it was made from features or text, what it takes to join a new row to it."""

    weights: sparse.csr_array
    settings: GraphSettings | None = None
    scaling: Scaling | None = None
    per_row: dict[str, NDArray] = field(default_factory=dict)
    recall: float = 1.0
    points: Points | None = None  # a file does not keep these
    networks: dict[str, sparse.csr_array] = field(default_factory=dict)  # those that the user brought

    @property
    def is_network(self) -> bool:
        """Whether it says something that the features and the text do not."""
        return self.settings is None

    @classmethod
    def of(cls, data: DataFile) -> "Graph":
        if not data.has(f"{PATH}/reach"):
            paths = [f"{NETWORKS}/{number}" for number in range(len(data.children(NETWORKS)))]
            return cls(read_graph(data), networks={data.attrs(p)["name"]: data.read_sparse(p) for p in paths})
        names = [name for name in ("bandwidths", "reach", "factors") if data.has(f"{PATH}/{name}")]
        per_row, attrs = {name: data.read(f"{PATH}/{name}") for name in names}, data.attrs(PATH)
        scaling = load_record(data, f"{PATH}/scaling", Scaling) if data.has(f"{PATH}/scaling") else None
        return cls(
            read_graph(data), GraphSettings.from_attrs(attrs), scaling, per_row, attrs.get("recall", 1.0)
        )

    @classmethod
    def joining(cls, neighbors: Neighbors, settings: GraphSettings, scaling: Scaling | None) -> "Graph":
        """Of features that were scaled so, or else of texts."""
        weights, per_row = weigh(neighbors, settings)
        if isolated := np.count_nonzero(np.diff(weights.indptr) == 0):
            hint = "another --scale may help" if scaling else "they share no word with another"
            log.info("no neighbour is near enough to %s; %s", counted(isolated, "row"), hint)
        settings = settings if scaling else replace(settings, scale="none", impute=False)
        return cls(weights, replace(settings, method=neighbors.method), scaling, per_row, neighbors.recall)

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
    data.drop(PATH)
    store_record(data, EARLIER, graph)


def find_neighbors(
    points: Features, settings: GraphSettings, rows: slice = ALL, device: str | None = None
) -> Neighbors:
    """Enough neighbours of each row for the graph and for its bandwidths."""
    n, d = points.shape
    rows, count = slice(*rows.indices(n)), min(max(settings.k, settings.bandwidth_neighbor), n - 1)
    asked = settings.method == "approx"
    approx = n >= FEWEST_APPROX_ROWS and (
        asked or (settings.method == "auto" and not device and is_slow(points))
    )
    is_quantised = approx and asked and d <= MOST_QUANTISED_COLUMNS
    if isinstance(points, sparse.csr_array) and (device or points.nnz > 0.1 * n * d or is_quantised):
        require_memory(8.0 * n * d, f"a dense copy of {n:,} x {d:,} sparse features")
        points = points.toarray()
    if approx:
        from hmlc_cli.graph.approx import CellSearch, ListSearch

        random = np.random.default_rng(settings.seed)
        shuffled = random.permutation(n)
        search = ListSearch(points) if sparse.issparse(points) else CellSearch(points, random)
        found = search.tuned_neighbors(count, rows, settings.target_recall, shuffled)
        log.info("approximate search: measured recall %.3f", found.recall)
        return found
    if device and count:
        from hmlc_cli.graph.device import search_on_device

        return search_on_device(ExactSearch(points), count, np.arange(n)[rows], device)
    return ExactSearch(points).of_points(count, np.arange(n)[rows])


def is_slow(points: Features) -> bool:
    """Whether an exact search among them would take minutes."""
    n, d = points.shape
    if not isinstance(points, sparse.csr_array) or points.nnz > 0.1 * n * d:
        return n * n * (d + 32) > MOST_EXACT_WORK
    return np.square(np.bincount(points.indices), dtype=float).sum() + n * n > MOST_EXACT_PRODUCTS


def make_graph(inputs: Features | list[str], settings: GraphSettings, device: str | None = None) -> Graph:
    points = Points.of(inputs, settings)
    graph = Graph.joining(points.neighbors(settings, ALL, device), settings, points.scaling)
    return replace(graph, points=points)


def build_graph(data: DataFile, settings: GraphSettings, device: str | None = None) -> Graph:
    """Write W_X from /features, or else from /text, to /graph/instances."""
    inputs = _inputs(data, settings, device)
    grown = _grown(load_record(data, EARLIER, Graph), inputs, settings) if data.has(EARLIER) else None
    graph = grown or make_graph(inputs, settings, device)
    graph.store(data)
    return graph


def _grown(earlier: Graph, inputs: Features | list[str], settings: GraphSettings) -> Graph | None:
    """The graph from an earlier one with the same settings, whose scaling it keeps; or None."""
    from hmlc_cli.graph.growing import grown_neighbors

    old, scaling, before = earlier.weights.shape[0], earlier.scaling, earlier.settings
    if before is None or settings not in (before, replace(before, method="auto")):
        return None
    if not settings.bandwidth_neighbor <= settings.k < old:
        return None
    if isinstance(inputs, list):  # new texts change the weights of words, so all distances move a little
        points, reach = Points.of(inputs, settings), None
    elif scaling and len(scaling.factor) == inputs.shape[1]:
        points, reach = Points(scaling.apply(inputs), scaling), earlier.per_row["reach"]
    else:
        return None
    found = grown_neighbors(points.values, earlier.weights, reach, settings.k)
    if found is None or found.recall < min(earlier.recall, settings.target_recall) - RECALL_SLACK:
        return None
    log.info("extended the graph of the first %s: measured recall %.3f", counted(old, "row"), found.recall)
    found.method = before.method if found.recall == 1 else "approx"
    found = by_cosine(found, points.values) if points.vectoriser else found
    return Graph.joining(found, settings, points.scaling)


def build_shard(
    data: DataFile, settings: GraphSettings, shard: Shard, device: str | None = None
) -> Container:
    """The neighbours of one share of the rows, for `finish_shards`."""
    rows, points = shard.part(data.n_rows), Points.of(_inputs(data, settings, device), settings)
    found = points.neighbors(settings, rows, device)
    digest = hashlib.sha256(np.ascontiguousarray(stored_values(points.values)).data).hexdigest()
    attrs = asdict(settings) | {"method": found.method, "recall": found.recall, "features": digest}
    arrays: dict[str, NDArray] = {"indices": found.indices, "distances": found.distances}
    return make_shard(data, shard, PATH, np.arange(rows.start, rows.stop), arrays, attrs)


def finish_shards(joined: Joined) -> None:
    data, settings = joined.data, GraphSettings.from_attrs(joined.attrs)
    scaling = Scaling.fit(data.features(), settings.scale, settings.impute) if data.has("features") else None
    kind = Neighbors if scaling else CosineNeighbors
    found = kind(**joined.arrays, method=settings.method, recall=joined.attrs["recall"])
    Graph.joining(found, settings, scaling).store(data)


def _inputs(data: DataFile, settings: GraphSettings, device: str | None) -> Features | list[str]:
    if data.has("features") or not data.has("text"):
        check_features(features := data.features(), data.ids, data.name, settings.scale, settings.impute)
        return features
    if device or settings.scale != "none" or settings.bandwidth_neighbor != GraphSettings.bandwidth_neighbor:
        raise HmlcError(
            f"{data.name} has text and no features, so --scale, --bandwidth-neighbor and --device do not "
            "apply; leave them out, or run `hmlc embed` first"
        )
    return data.text()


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
