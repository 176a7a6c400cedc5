"""A small multi-label data set composed from the handwritten digits that scikit-learn bundles."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.codes import TEST, TRAIN, UNKNOWN, VAL
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.images.rows import pack

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
CHILDREN = {
    "even": ["zero", "two", "four", "six", "eight"],
    "odd": ["one", "odd prime", "nine"],
    "prime": ["two", "odd prime"],
    "odd prime": ["three", "five", "seven"],
    "looped": ["zero", "six", "eight", "nine"],
}
SOURCE = (
    "Model-made groupings of the ten digits, by arithmetic and by shape. The digits and labels are from "
    "Optical Recognition of Handwritten Digits (Alpaydin and Kaynak, 1998), as bundled with scikit-learn."
)
ROWS = {TRAIN: 1050, VAL: 150, TEST: 300}
SLOTS = 4  # a picture is 2 x 2 cells of 8 x 8 pixels


def digits(seed: int = 0, mistakes: float = 0) -> DataFile:
    """Pictures of one to three digits each, with features, packed images, a split and a hierarchy.

    No handwritten digit appears in two parts of the split. The features are the mean and the maximum of a
    picture's cells, so they do not depend on where a digit sits.
    """
    from sklearn.datasets import load_digits

    pixels, numbers = load_digits(return_X_y=True)
    random = np.random.default_rng(seed)
    split = np.repeat(list(ROWS), list(ROWS.values()))
    bounds = np.cumsum(list(ROWS.values())) * len(numbers) // len(split)
    pools = dict(zip(ROWS, np.split(random.permutation(len(numbers)), bounds[:-1]), strict=True))
    cells = np.zeros((len(split), SLOTS, 64), dtype=np.float32)
    truth = np.zeros((len(split), len(DIGITS)), dtype=np.int8)
    counts = random.integers(1, SLOTS, size=len(split))
    for row, (part, count) in enumerate(zip(split, counts, strict=True)):
        drawn = random.choice(pools[part], count, replace=False)
        cells[row, random.choice(SLOTS, count, replace=False)] = pixels[drawn] / 16
        truth[row, numbers[drawn]] = 1

    ids = [f"digits-{row:04d}" for row in range(len(split))]
    data = DataFile.create(ids, DIGITS, "digits")
    data.set_codes("split", split)
    data.set_codes("truth", truth)
    data.set_codes("labels", np.where((split == TEST)[:, None], UNKNOWN, _spoiled(truth, mistakes, random)))
    names = [f"{pooling}_{y}_{x}" for pooling in ("mean", "max") for y in range(8) for x in range(8)]
    data.set_features(np.hstack([cells.sum(axis=1) / counts[:, None], cells.max(axis=1)]), names)
    data.update("images", [f"{row_id}.png" for row_id in ids], {"root": "/"})
    pack(data, map(_png, cells), len(ids))
    pairs = [(parent, child) for parent, children in CHILDREN.items() for child in children]
    attach_hierarchy(data, Hierarchy.from_pairs(pairs, name="digits", source=SOURCE))
    return data


def _spoiled(truth: NDArray[np.int8], share: float, random: np.random.Generator) -> NDArray[np.int8]:
    """Each tag is swapped for one that its row lacks with that chance, and left out with the same."""
    draws = random.random(truth.shape)
    labels = truth * (draws >= 2 * share)
    for row, _ in np.argwhere(truth * (draws < share)):
        labels[row, random.choice(np.flatnonzero(truth[row] + labels[row] == 0))] = 1
    return labels


def _png(cells: NDArray[np.float32]) -> bytes:
    ink = cells.reshape(2, 2, 8, 8).transpose(0, 2, 1, 3).reshape(16, 16)
    file = io.BytesIO()
    Image.fromarray(np.round(255 * (1 - ink)).astype(np.uint8)).save(file, "PNG")
    return file.getvalue()
