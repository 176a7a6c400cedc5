"""`hmlc merge`."""

from contextlib import ExitStack
from typing import Annotated

import typer

from hmlc_cli.commands.common.options import Output
from hmlc_cli.commands.common.streams import check_binary_output, write_file


def command(
    shards: Annotated[
        list[str], typer.Argument(metavar="SHARDS...", help="Every shard of one run, in any order.")
    ],
    output: Output = "-",
) -> None:
    """Join the shards of a job array into one data file.

    The result is what knn-graph, embed or predict would have written without --shard. A missing or repeated
    shard, or one from another run, is an error that names it.

    Examples:
      hmlc example digits -o digits.h5
      for i in 0 1 2; do hmlc knn-graph digits.h5 --shard $i/3 -o part$i.h5; done
      hmlc merge part0.h5 part1.h5 part2.h5 -o graph.h5
    """
    from hmlc_cli.data.shards import ShardFile
    from hmlc_cli.workflows.merge import merge_shards

    check_binary_output(output)
    with ExitStack() as stack:
        write_file(merge_shards([stack.enter_context(ShardFile.open(path)) for path in shards]), output)
