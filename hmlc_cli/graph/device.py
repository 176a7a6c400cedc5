"""Exact nearest neighbours with the matrix products on a torch device."""

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.errors import HmlcError
from hmlc_cli.graph.exact import ExactSearch, Neighbors, pairs_in
from hmlc_cli.progress import tracked

SPARE_CANDIDATES = 16
TILE_CELLS = 1 << 28


def search_on_device(exact: ExactSearch, k: int, rows: NDArray[np.integer], device: str) -> Neighbors:
    """The same result as `exact.of_points`.

    The device ranks by the lower bound on each distance. A row whose last candidate's bound does not rule out
    all later points, as under many ties, is searched again on the CPU.
    """
    try:
        import torch
    except ImportError:
        raise HmlcError(
            '--device cuda needs torch; run `pip install ".[maple]"` in the hmlc folder'
        ) from None
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise HmlcError("--device cuda: torch sees no GPU; run on a GPU node, or leave the option out")
    n = exact.points.shape[0]
    count = min(k + SPARE_CANDIDATES, n - 1)
    result = Neighbors.empty(len(rows), k)
    unsure = np.zeros(len(rows), dtype=bool)
    step = max(min(TILE_CELLS // n, 8192), 1)
    torch.set_float32_matmul_precision("highest")  # the bound does not allow for TF32
    try:
        points, norms = (torch.as_tensor(part, device=device) for part in (exact.centred, exact.norms))
        for start in tracked("searching", range(0, len(rows), step)):
            part = slice(start, start + step)
            own = torch.as_tensor(rows[part], device=device)
            tile = torch.addmm(norms, points[own], points.T, alpha=-2)
            tile[torch.arange(len(own), device=device), own] = torch.inf
            bounds, candidates = (item.cpu().numpy() for item in tile.topk(count, largest=False))
            found = result[part] = exact.rank(exact.points[rows[part]], rows[part], pairs_in(candidates), k)
            worst = (found.distances[:, -1] / exact.unit) ** 2
            unsure[part] = bounds[:, -1] + exact.norms[rows[part]] <= worst * (1 + exact.rounding)
    except torch.OutOfMemoryError:
        raise HmlcError("the features do not fit on the GPU; use --method approx on the CPU") from None
    result[unsure] = exact.of_points(k, rows[unsure])
    return result
