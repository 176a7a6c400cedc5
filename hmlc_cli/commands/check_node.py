"""`hmlc check-node`."""

import json
from itertools import chain
from typing import Literal

from hmlc_cli.commands.common.images import Device
from hmlc_cli.commands.common.options import option
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.interruption import Interrupted
from hmlc_cli.maple.launch.devices import require_extra, working_gpus
from hmlc_cli.maple.launch.placement import place


def command(
    device: Device = "auto",
    nproc: int | None = option(None, "Processes. Default: one per GPU, or 1.", "N", min=1),
    speed: bool = option(True, "Time a ViT-B/16 on 1, 2, 4 ... and all GPUs."),
    format_: Literal["table", "jsonl"] = option("table", "One line per check."),
) -> None:
    """Check in a few minutes that this node can train on images, and how fast.

    It needs no data and no network. It lists the devices and their precision, trains a small model on all
    of them over NCCL (gloo on CPUs), compares the losses with one CPU's, and measures images per second.
    The status is 1 if a check fails.

    Examples:
      hmlc check-node
    """
    require_extra()
    from hmlc_cli.maple.checks import Finding, check_node

    placement = place(device, nproc, nodes=1)
    failed = []
    unusable = [Finding("device", fault, False) for fault in working_gpus()[1]] if device == "auto" else []
    try:
        for finding in chain(unusable, check_node(placement, speed)):
            if not finding.passed:
                failed.append(finding.check)
            line = f"{'ok' if finding.passed else 'FAILED':7}{finding.check:13}{finding.detail}"
            print(json.dumps(finding._asdict()) if format_ == "jsonl" else line, flush=True)
    except Interrupted:
        raise KeyboardInterrupt from None
    if failed:
        raise HmlcError(f"this node failed: {listing(dict.fromkeys(failed))}; --verbose shows more")
