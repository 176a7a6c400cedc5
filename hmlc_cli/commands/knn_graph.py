"""`hmlc knn-graph`."""

from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common import console, history
from hmlc_cli.commands.common.options import Input, Output, Seed, ShardOption, finite
from hmlc_cli.commands.common.streams import check_binary_output, read_data, write_file
from hmlc_cli.errors import UsageError


def command(
    source: Input = "-",
    output: Output = "-",
    k: Annotated[int, typer.Option("-k", "--neighbors", min=1, metavar="K", help="Neighbours per row.")] = 20,
    bandwidth_neighbor: Annotated[
        int, typer.Option(min=1, metavar="H", help="A row's bandwidth is its distance to this neighbour.")
    ] = 7,
    scale: Annotated[
        Literal["none", "minmax", "standard", "l2", "hellinger"],
        typer.Option(help="Scale each feature (minmax, standard) or each row (l2, hellinger) first."),
    ] = "none",
    impute: Annotated[
        Literal["mean"] | None, typer.Option(help="Fill missing values with their column's mean.")
    ] = None,
    balance: Annotated[
        bool, typer.Option("--balance", help="Rescale the weights so that each row's sum to about 1.")
    ] = False,
    method: Annotated[
        Literal["auto", "exact", "approx"],
        typer.Option(
            help="auto is exact unless that would take minutes: about 110,000 rows of 128 features."
        ),
    ] = "auto",
    recall: Annotated[
        float,
        typer.Option(
            min=0, max=1, callback=finite, metavar="FRACTION", help="The recall that approx aims for."
        ),
    ] = 0.97,
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where exact search runs.")] = "cpu",
    shard: ShardOption = None,
    seed: Seed = 0,
) -> None:
    """Join each row to its nearest neighbours in feature space.

    Writes /graph/instances, the weights W_X of the ML-MG paper: exp(-d^2 / (e_i e_j)) between two rows of
    which either is among the other's K nearest, where e is a row's bandwidth. The graph uses no labels, so
    one graph serves every mask and split. Approximate search reports its recall, measured against exact
    search on a sample.

    The ML-MG authors' code scales each feature to its range, which is --scale minmax. For histograms, try
    hellinger. --balance stops scores from growing with a row's number of neighbours, which helps metrics
    that pool the rows, such as auprc.

    Examples:
      hmlc example digits | hmlc knn-graph -k 10 --scale l2 -o graph.h5
    """
    if device == "cuda" and method == "approx":
        raise UsageError("--device cuda searches exactly; leave out --method approx")
    from hmlc_cli.data.shards import Shard
    from hmlc_cli.graph.instances import GraphSettings, build_graph, build_shard

    part = Shard.parse(shard) if shard else None
    settings = GraphSettings(k, bandwidth_neighbor, scale, impute is not None, method, recall, seed, balance)
    accelerator = None if device == "cpu" else device
    check_binary_output(output)
    with read_data(source) as data, console.progress("searching") as progress:
        if part:
            write_file(build_shard(data, settings, part, accelerator, progress), output)
        else:
            history.resolve(method=build_graph(data, settings, accelerator, progress).settings.method)
            write_file(data, output)
