"""`hmlc knn-graph`."""

from typing import Annotated, Any, Literal

from hmlc_cli import settings
from hmlc_cli.commands.common import history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import DataOutput, Input, ShardOption, option
from hmlc_cli.commands.common.streams import read_data, write_file
from hmlc_cli.errors import UsageError
from hmlc_cli.graph.settings import GraphSettings


def command(
    source: Input = "-",
    output: DataOutput = "-",
    *,
    given: Annotated[dict[str, Any], Flags(GraphSettings, omit=["impute"])],
    impute: Literal["mean"] | None = option(None, "Fill missing values with their column's mean."),
    edges: list[str] | None = option(
        None, "A network, as `id, id[, weight]`, in place of a search. Repeatable.", "FILE"
    ),
    device: Literal["cpu", "cuda"] = option("cpu", "Where exact search runs."),
    shard: ShardOption = None,
) -> None:
    """Join each row to its nearest neighbours by features or by text.

    Writes /graph/instances, the weights W_X of the ML-MG paper: exp(-d^2 / (e_i e_j)) between two rows of
    which either is among the other's K nearest, where e is a row's bandwidth. The graph uses no labels, so
    one graph serves every mask and split. Approximate search reports its recall, measured against exact
    search on a sample.

    The ML-MG authors' code scales each feature to its range, which is --scale minmax. For histograms, try
    hellinger. --balance stops scores from growing with a row's number of neighbours, which helps metrics
    that pool the rows, such as auprc.

    A file with text and no features is searched by the words that its rows share, and a weight is the square
    of their TF-IDF cosine.

    --edges takes networks that you already have, such as citations or protein interactions, and needs no
    features. An edge has no direction, and weighs 1 unless the table says otherwise. Under a header, each
    column of numbers is a network of its own. A node that is not yet a row becomes one, with unknown labels.

    After `hmlc update` has added rows, the same options search only for the new ones.

    Examples:
      hmlc example digits | hmlc knn-graph -k 10 --scale l2 -o graph.h5
    """
    chosen = settings.changed(GraphSettings(impute=impute is not None), given)
    if device == "cuda" and chosen.method == "approx":
        raise UsageError("--device cuda searches exactly; leave out --method approx")
    plain = GraphSettings(seed=chosen.seed, balance=chosen.balance)
    if edges and (shard or device != "cpu" or chosen != plain):
        raise UsageError("--edges replaces the search, so of the graph's options only --balance goes with it")
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.graph.instances import build_graph, build_shard

    part, accelerator = Shard.parse(shard) if shard else None, None if device == "cpu" else device
    with read_data(source) as data:
        if edges:
            from hmlc_cli.workflows.networks import attach_networks

            attach_networks(data, edges, chosen.balance)
        elif not part:
            built = build_graph(data, chosen, accelerator).settings or chosen
            history.resolve(neighbor_search=built.method)
        write_file(build_shard(data, chosen, part, accelerator) if part else data, output)
