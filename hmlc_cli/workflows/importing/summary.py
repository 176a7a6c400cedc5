"""What an import tells its user at the end."""

import logging

import numpy as np

from hmlc_cli.data.codes import SPLIT_NAMES, TRAIN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.errors import counted
from hmlc_cli.matrices import POSITIVE, UNKNOWN

log = logging.getLogger(__name__)


def summarise(data: DataFile) -> None:
    sizes = np.bincount(data.split(), minlength=3).tolist()
    shares = ", ".join(f"{size:,} {name}" for size, name in zip(sizes, SPLIT_NAMES, strict=True) if size)
    facts = [counted(data.n_rows, "row") + (f" ({shares})" if sizes[TRAIN] < data.n_rows else "")]
    facts.append(
        counted(data.n_classes, "class")
        + (f" ({derived:,} derived)" if (derived := int(data.derived().sum())) else "")
    )
    if data.has("features"):
        facts.append(counted(data.shape("features")[1], "feature"))
    facts += [kind for kind in ("text", "images") if data.has(kind)]
    if data.has("truth"):
        truth = data.label_matrix("truth")
        positives, unknown = (truth == POSITIVE).count(), (truth == UNKNOWN).count()
        facts.append(counted(positives, "positive label"))
        facts += [f"{unknown:,} unknown"] * bool(unknown)
    log.info("%s", ", ".join(facts))
