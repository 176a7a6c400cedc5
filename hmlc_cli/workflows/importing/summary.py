"""What an import tells its user at the end."""

import logging
from functools import partial

import numpy as np

from hmlc_cli.data.codes import POSITIVE, SPLIT_NAMES, TRAIN, UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.sparse import cellwise, count
from hmlc_cli.errors import counted

log = logging.getLogger(__name__)


def summarise(data: DataFile, zeros: str) -> None:
    sizes = np.bincount(data.split(), minlength=3).tolist()
    shares = ", ".join(f"{size:,} {name}" for size, name in zip(sizes, SPLIT_NAMES, strict=True) if size)
    facts = [counted(data.n_rows, "row") + (f" ({shares})" if sizes[TRAIN] < data.n_rows else "")]
    facts.append(
        counted(data.n_classes, "class")
        + (f" ({derived:,} derived)" if (derived := int(data.derived().sum())) else "")
    )
    if data.has("features"):
        facts.append(counted(data.shape("features")[1], "feature"))
    facts += ["text"] * data.has("text")
    if data.has("truth"):
        truth = data.matrix("truth")
        positives, unknown = (count(cellwise(partial(np.equal, code), truth)) for code in (POSITIVE, UNKNOWN))
        facts.append(counted(positives, "positive label"))
        facts += [f"{unknown:,} unknown"] * bool(unknown)
        if (
            zeros == "negative"
            and positives
            and unknown
            and positives + unknown == data.n_rows * data.n_classes
            and not data.has("text")
        ):
            log.warning("no label is negative: empty cells are unknown; write 0 for a class that is absent")
    log.info("%s", ", ".join(facts))
