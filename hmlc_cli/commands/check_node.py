"""`hmlc check-node`."""

import json
from dataclasses import asdict
from itertools import chain
from typing import Annotated, Literal

import typer

from hmlc_cli.commands.common.images import Device
from hmlc_cli.errors import HmlcError, listing


def command(
    device: Device = "auto",
    nproc: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes. Default: one per GPU, or 1.")
    ] = None,
    speed: Annotated[bool, typer.Option(help="Time a ViT-B/16 on 1, 2, 4 ... and all GPUs.")] = True,
    format: Annotated[Literal["table", "jsonl"], typer.Option(help="One line per check.")] = "table",
) -> None:
    """Check in a few minutes that this node can train on images, and how fast.

    It needs no data and no network. It lists the devices and their precision, trains a small model on all
    of them over NCCL (gloo on CPUs), compares the losses with one CPU's, and measures images per second.
    The status is 1 if a check fails.

    Examples:
      hmlc check-node
    """
    from hmlc_cli.maple.launch.devices import require_extra

    require_extra()
    from hmlc_cli.interruption import Interrupted
    from hmlc_cli.maple.launch.placement import place
    from hmlc_cli.maple.runs.check import check_node, unusable_gpus

    placement = place(device, nproc, nodes=1)
    failed = []
    try:
        for finding in chain(unusable_gpus() if device == "auto" else [], check_node(placement, speed)):
            failed += [] if finding.passed else [finding.check]
            line = f"{'ok' if finding.passed else 'FAILED':7}{finding.check:13}{finding.detail}"
            print(json.dumps(asdict(finding)) if format == "jsonl" else line, flush=True)
    except Interrupted:
        raise KeyboardInterrupt from None
    if failed:
        raise HmlcError(f"this node failed: {listing(dict.fromkeys(failed))}; --verbose shows more")
