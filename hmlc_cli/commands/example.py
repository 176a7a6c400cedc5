"""`hmlc example`."""

from typing import Literal

from hmlc_cli.commands.common.options import DataOutput, Seed, argument, option
from hmlc_cli.commands.common.streams import write_file


def command(
    name: Literal["digits"] = argument("digits", "The data set.", "NAME"),
    output: DataOutput = "-",
    mistakes: float = option(
        0, "Make this share of tags wrong, and leave out as many.", "SHARE", min=0, max=0.5
    ),
    seed: Seed = 0,
) -> None:
    """Write a small real data set that needs no download.

    digits has 1,500 pictures of one to three handwritten digits, composed from those that scikit-learn
    bundles, with features, images, a split and a hierarchy (even, odd, prime, odd prime, looped).
    --mistakes spoils /labels, for trying `hmlc audit`, and leaves /truth right.

    Examples:
      hmlc example digits | hmlc info
    """
    from hmlc_cli.workflows import example

    write_file(getattr(example, name)(seed, mistakes), output)
