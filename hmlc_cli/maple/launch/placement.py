"""Where a run's processes go, and how its nodes find each other: from flags, or from SLURM's variables."""

import os
import re
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.files import atomic_output
from hmlc_cli.maple.launch.devices import visible_devices

SECONDS_TO_GATHER = 1800  # nodes check their images first, and not all at one speed
LOOPBACK = ("localhost", "127.0.0.1")


@dataclass(frozen=True)
class Placement:
    devices: list[str]  # of each process on this node
    nodes: int = 1
    node_rank: int = 0
    host: str = "localhost"  # node 0
    port: int | None = None  # None lets node 0 take a free one
    meeting: str = "hmlc"  # tells this launch from any other
    address: str | None = None  # by which the other nodes reach this one
    even_alone: bool = False  # a single process forms a group too, so that NCCL or gloo is tried

    @property
    def has_gpu(self) -> bool:
        return self.devices[0] != "cpu"

    @property
    def is_local(self) -> bool:
        return self.nodes == 1 or self.host in LOOPBACK

    def torchrun(self, *program: str) -> list[str]:
        """The command that starts this node's processes. `torch.distributed.run` is torchrun."""
        options = ["--standalone"]
        if self.nodes > 1:
            options = [
                "--rdzv-backend=c10d",
                f"--rdzv-endpoint={self.host}:{self.port or 'FREE_PORT'}",
                f"--rdzv-id={self.meeting}",
                f"--rdzv-conf=is_host=0,join_timeout={SECONDS_TO_GATHER},read_timeout={SECONDS_TO_GATHER}",
            ]
        address = "127.0.0.1" if self.is_local else self.address if self.node_rank else self.host
        return [
            *(sys.executable, "-m", "torch.distributed.run"),
            *(f"--nnodes={self.nodes}", f"--nproc-per-node={len(self.devices)}", "--max-restarts=0"),
            *options,
            *([f"--local-addr={address}"] if address else []),
            *program,
        ]


def place(
    device: str = "auto",
    nproc: int | None = None,
    nodes: int | None = None,
    node_rank: int | None = None,
    rendezvous: str | None = None,
    environment: Mapping[str, str] = os.environ,
) -> Placement:
    """One process per visible GPU, or one on the CPU, on each node. Flags win over SLURM's variables."""
    devices = visible_devices(device)
    if devices == ["cpu"]:
        devices *= nproc or 1
    elif nproc and nproc > len(devices):
        raise HmlcError(f"--nproc {nproc}, but {counted(len(devices), 'GPU')} visible; each needs its own")
    devices = devices[:nproc]
    if "TORCHELASTIC_RUN_ID" in environment:
        raise UsageError("train-maple starts torchrun itself; run it directly, with --nproc and --nodes")
    nodes = nodes or _slurm_nodes(environment)
    if nodes == 1:
        if node_rank or rendezvous:
            raise UsageError("--node-rank and --rendezvous are for several nodes; give --nodes too")
        return Placement(devices)
    node_rank = _number(environment, "SLURM_NODEID") if node_rank is None else node_rank
    if node_rank is None or node_rank >= nodes:
        raise UsageError(f"--nodes {nodes} needs --node-rank, from 0 to {nodes - 1}, one for each node")
    if rendezvous:
        found = re.fullmatch(r"(.+):(\d+)", rendezvous)
        if not found or not 0 < int(found[2]) < 65536:
            raise UsageError(f"--rendezvous {rendezvous!r} must be HOST:PORT, with the host of --node-rank 0")
        return Placement(devices, nodes, node_rank, found[1], int(found[2]))
    names = environment.get("SLURM_STEP_NODELIST") or environment.get("SLURM_JOB_NODELIST")
    if not names:
        raise UsageError(f"--nodes {nodes} outside SLURM needs --rendezvous HOST:PORT, the same on each node")
    parts = (environment.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "RESTART_COUNT", "STEP_ID"))
    return Placement(devices, nodes, node_rank, first_host(names), meeting="-".join(parts))


def first_host(node_list: str) -> str:
    """The first name in a SLURM host list: ``gpu[07-09,12],cpu1`` gives ``gpu07``."""
    return re.sub(r"\[(\d+)[^\]]*\]", r"\1", node_list).split(",")[0]


@contextmanager
def meet(placement: Placement, folder: Path) -> Iterator[Placement]:
    """The placement with its port settled, while node 0 serves the c10d store.

    Node 0 holds the port from the moment the system assigns it, so no other job can have the same one, and
    tells the other nodes through a file in the shared `folder`.
    """
    note = folder / f".rendezvous-{placement.meeting}"
    if placement.nodes == 1:
        yield placement
    elif placement.node_rank:
        port = placement.port or _await_port(note)
        yield replace(placement, port=port, address=_address_towards(placement.host, port))
    else:
        from torch.distributed import TCPStore

        try:
            socket.getaddrinfo(placement.host, None)
            listener = socket.create_server(("127.0.0.1" if placement.is_local else "", placement.port or 0))
        except OSError as error:
            raise HmlcError(
                f"cannot serve the rendezvous at {placement.host}:{placement.port or 0}: {error.strerror}; "
                "give --rendezvous this node's name and a free port"
            ) from error
        port = listener.getsockname()[1]
        store = TCPStore(
            "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
        try:
            with atomic_output(note) as file:
                file.write(str(store.port).encode())
            yield replace(placement, port=store.port)
        finally:
            note.unlink(missing_ok=True)


def _address_towards(host: str, port: int) -> str:
    """This node's address on the network that leads to `host`.

    torchrun may make any node rank 0, and would announce it by a name that the others may not resolve.
    """
    try:
        family, kind, _, _, target = socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as probe:
            probe.connect(target)  # chooses a route, and sends nothing
            return probe.getsockname()[0]
    except OSError as error:
        raise HmlcError(
            f"cannot reach node 0 at {host}: {error.strerror}; give --rendezvous a name that all nodes know"
        ) from error


def _await_port(note: Path) -> int:
    deadline = time.monotonic() + SECONDS_TO_GATHER
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if note.name in os.listdir(note.parent):  # listing makes NFS forget that the file was absent
                return int(note.read_text())
        time.sleep(0.2)
    raise HmlcError(
        f"node 0 did not appear in {note.parent}; put --run-dir on a shared file system, or give --rendezvous"
    )


def _slurm_nodes(environment: Mapping[str, str]) -> int:
    nodes = _number(environment, "SLURM_STEP_NUM_NODES", "SLURM_JOB_NUM_NODES", "SLURM_NNODES") or 1
    tasks = _number(environment, "SLURM_STEP_NUM_TASKS") or nodes
    if tasks > nodes:
        raise UsageError(
            f"srun started {tasks} tasks on {counted(nodes, 'node')}, but train-maple starts "
            "a node's processes itself; use --ntasks-per-node=1, or --nodes 1 for separate runs"
        )
    if nodes > 1 and "SLURM_STEP_NUM_NODES" not in environment:
        raise UsageError(
            f"the job has {nodes} nodes, but this runs on one alone; start it with srun, or give --nodes"
        )
    return nodes


def _number(environment: Mapping[str, str], *names: str) -> int | None:
    return next((int(environment[name]) for name in names if environment.get(name, "").isdecimal()), None)
