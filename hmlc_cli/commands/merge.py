"""`hmlc merge`."""

from hmlc_cli.commands.common.options import DataOutput, argument
from hmlc_cli.commands.common.streams import write_file


def command(
    shards: list[str] = argument(..., "Every shard of one run, in any order.", "SHARDS..."),
    output: DataOutput = "-",
) -> None:
    """Join the shards of a job array into one data file.

    The result is what knn-graph, embed or predict would have written without --shard. A missing or repeated
    shard, or one from another run, is an error that names it.

    Examples:
      hmlc example digits -o digits.h5
      for i in 0 1 2; do hmlc knn-graph digits.h5 --shard $i/3 -o part$i.h5; done
      hmlc merge part0.h5 part1.h5 part2.h5 -o graph.h5
    """
    from hmlc_cli.workflows.merge import merge_shards

    write_file(merge_shards(shards), output)
