"""`hmlc knn-graph`."""

from typing import Annotated, Any, Literal

import typer

from hmlc_cli import settings
from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.groups import Flags
from hmlc_cli.commands.common.options import Input, Output, ShardOption, check_inputs
from hmlc_cli.commands.common.streams import check_binary_output, read_data, write_file
from hmlc_cli.errors import UsageError
from hmlc_cli.graph.settings import GraphSettings


def command(
    source: Input = "-",
    output: Output = "-",
    *,
    given: Annotated[dict[str, Any], Flags(GraphSettings, omit=["impute"])],
    impute: Annotated[
        Literal["mean"] | None, typer.Option(help="Fill missing values with their column's mean.")
    ] = None,
    edges: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="A network, as `id, id[, weight]`, in place of a search. Repeatable."
        ),
    ] = None,
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where exact search runs.")] = "cpu",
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
    if edges and (
        shard or device != "cpu" or chosen != GraphSettings(seed=chosen.seed, balance=chosen.balance)
    ):
        raise UsageError("--edges replaces the search, so of the graph's options only --balance goes with it")
    check_inputs(source, *edges or ())
    check_binary_output(output)
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.graph.instances import build_graph, build_shard

    part, accelerator = Shard.parse(shard) if shard else None, None if device == "cpu" else device
    with read_data(source) as data, console.progress("searching") as progress:
        if edges:
            from hmlc_cli.workflows.networks import attach_networks

            attach_networks(data, edges, chosen.balance)
        elif not part:
            built = build_graph(data, chosen, accelerator, progress).settings or chosen
            history.resolve(neighbor_search=built.method)
        write_file(build_shard(data, chosen, part, accelerator, progress) if part else data, output)
