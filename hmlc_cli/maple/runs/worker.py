"""The program that torchrun starts in each training process. `launch` describes its two pipes."""

from __future__ import annotations

import gc
import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch

from hmlc_cli.errors import HmlcError
from hmlc_cli.interruption import STOP_SIGNALS, Interrupted
from hmlc_cli.maple.launch.ranks import Ranks
from hmlc_cli.maple.runs.torchrun import EVENT_MARK, OUT_OF_MEMORY, Order
from hmlc_cli.maple.storage import store_model
from hmlc_cli.maple.training.trainer import Trainer
from hmlc_cli.progress import silent
from hmlc_cli.resources import limit_threads

log = logging.getLogger("hmlc_cli")

_LONGEST_TEXT = 600  # so that an event is one atomic write to the pipe


def _send(kind: str, *values: object) -> None:
    values = tuple(value[:_LONGEST_TEXT] if isinstance(value, str) else value for value in values)
    with suppress(BrokenPipeError):  # the launcher is gone, but there is still a checkpoint to save
        os.write(1, f"{EVENT_MARK}{json.dumps([kind, *values])}\n".encode())


class _Relay(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send("log", record.levelno, record.getMessage())


def _watch_for_stop() -> Callable[[], bool]:
    requests: list[int] = []  # not an Event, whose lock a second signal could find held

    def await_launcher() -> None:
        os.read(0, 1)
        requests.append(0)
        log.info("stopping after this step, to save a checkpoint")

    threading.Thread(target=await_launcher, daemon=True).start()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: requests.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return lambda: bool(requests)


def _work(order: Order) -> None:
    stopped = _watch_for_stop()
    limit_threads(order.threads)
    ranks = Ranks.join(order.placement.devices, order.placement.even_alone)
    _send("started")
    speaks = order.placement.node_rank == ranks.local_rank == 0
    log.addHandler(_Relay())
    log.setLevel(logging.DEBUG if speaks else logging.WARNING)
    identity = (order.job.settings, order.job.identity)
    if any(other != identity for other in ranks.gather(identity)):
        raise HmlcError("the nodes were given different data or settings; run the same command on each")
    progress = (lambda done, total, detail="": _send("progress", done, total, detail)) if speaks else silent
    trainer = Trainer(order.job, order.sentences, order.folder, order.cache_root, ranks, stopped, progress)
    try:
        model = trainer.train()
    except Interrupted:
        _send("interrupted")
    else:
        if speaks:
            store_model(model, order.job.bands).save(order.model_path)
        if ranks.local_rank == 0:
            _send("finished")
    ranks.leave()


def main() -> None:
    try:
        _work(pickle.loads(Path(sys.argv[1]).read_bytes()))
    except HmlcError as error:
        _send("error", str(error))
    except torch.OutOfMemoryError:
        _send("error", OUT_OF_MEMORY)
    except Exception as error:
        _send("log", logging.DEBUG, traceback.format_exc()[-_LONGEST_TEXT:])
        _send("crash", f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}")
    else:
        gc.freeze()  # spares the exit a search of torch's objects for garbage
        return
    os._exit(1)  # an orderly exit could wait for ever on a collective that the others never join


if __name__ == "__main__":
    main()
