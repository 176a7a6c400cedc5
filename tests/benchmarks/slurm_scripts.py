"""Run the sbatch scripts of man/cluster.md, unchanged, under a private SLURM on loopback.

    python -m tests.benchmarks.slurm_scripts

It needs root and Debian's slurmctld, slurmd, slurm-client and munge. One machine poses as two nodes, each
with four GPUs that exist only in the configuration.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import yaml

from hmlc_cli.data.datafile import DataFile
from tests.maple import toys
from tests.support import ENVIRONMENT, REPOSITORY, shell

NODES = ("127.0.0.1", "second")  # the first name is where the nodes meet
CONFIGURATION = """\
ClusterName=hmlc
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT CPUs=16 RealMemory=70000 Gres=gpu:4
NodeName={nodes[0]} NodeAddr=127.0.0.1 Port={ports[1]}
NodeName={nodes[1]} NodeAddr=127.0.0.1 Port={ports[2]}
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


@contextmanager
def slurm(folder):
    """Yields a function that runs a script with this cluster as its own."""
    with ExitStack() as stack:
        ports = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)
        ]
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, ports=ports, folder=folder, nodes=NODES)
    )
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-3]\n")
    shell("touch gpu{0..3}; mkdir state; mungekey --create --keyfile munge.key", folder)
    variables = {"SLURM_CONF": str(folder / "slurm.conf"), "OMP_WAIT_POLICY": "passive"}
    munge = [f"--{name}={folder}/munge.{name}" for name in ("socket", "pid-file", "seed-file")]
    daemons = [
        ["munged", "--foreground", "--force", f"--key-file={folder}/munge.key", *munge],
        ["slurmctld", "-D"],
        *(["slurmd", "-D", "-N", node] for node in NODES),
    ]

    def run(script, cwd=folder):
        return shell(script, cwd, env=variables, timeout=900).stdout.strip()

    with ExitStack() as stack:
        log = stack.enter_context(open(folder / "daemons.log", "w"))
        for command in daemons:
            daemon = stack.enter_context(
                subprocess.Popen(command, env=ENVIRONMENT | variables, stdout=log, stderr=log)
            )
            stack.callback(daemon.terminate)
            wait_until((folder / "munge.socket").exists)
        wait_until(lambda: run("sinfo -h -o '%D %t' || { tail daemons.log >&2; false; }") == "2 idle")
        try:
            yield run
        finally:
            run("scancel --me")
            wait_until(lambda: not run("squeue -h"))


def workplace(folder, name, **settings):
    """A folder with the manual's script of this job name, and the files that the script names."""
    place = folder / name
    place.mkdir()
    blocks = re.findall(
        r"```sh\n(#!/bin/bash\n.*?)```", (REPOSITORY / "man" / "cluster.md").read_text(), re.S
    )
    script = next(block for block in blocks if f"--job-name={name}\n" in block)
    (place / "job.sh").write_text(
        script.replace("--device cuda", "--device cpu")
    )  # the GPUs are only declared
    (place / "data.h5").symlink_to(folder / "shapes.h5")
    config = toys.SETTINGS | {"backbone": str(folder / "backbone")} | settings
    (place / "config.yaml").write_text(yaml.safe_dump(config))
    return place


def several_nodes(run, place):
    job = run("sbatch --parsable job.sh", place)
    metrics = place / "run" / "metrics.jsonl"
    wait_until(lambda: metrics.exists() and metrics.read_text())
    run(f"scancel --signal=USR1 {job}")  # what --signal does near the time limit
    wait_until(lambda: not run("squeue -h"))
    state, log = run(f"scontrol show job {job}"), (place / f"slurm-{job}.out").read_text()
    assert "Restarts=1" in state and "JobState=COMPLETED" in state and "resuming run" in log, state + log
    assert (place / "model.h5").exists()
    epochs = [json.loads(line)["epoch"] for line in metrics.read_text().splitlines()]
    assert epochs == list(range(1, len(epochs) + 1))
    print(f"several nodes: signalled, requeued once, resumed and finished {len(epochs)} epochs")


def main():
    if os.geteuid() != 0 or not socket.gethostbyname(socket.gethostname()).startswith("127."):
        sys.exit("run this as root, on a machine whose own name resolves to loopback, where SLURM will bind")
    with tempfile.TemporaryDirectory() as name, slurm(Path(name)) as run:
        folder = Path(name)
        print(run("sinfo --version"))
        toys.save_shapes(folder)
        toys.save_backbone(folder / "backbone")

        one = workplace(folder, "one-node", epochs=8)
        run("sbatch --wait job.sh || { cat slurm-*.out >&2; false; }", one)
        print("one node: leaf AUPRC", json.loads((one / "score.json").read_text())["leaf"]["auprc"])

        several_nodes(run, workplace(folder, "several-nodes", epochs=30, patience=0))

        array = workplace(folder, "array")
        (array / "model.h5").symlink_to(one / "model.h5")
        run("sbatch --wait job.sh; hmlc merge part*.h5 -o merged.h5", array)
        run("hmlc predict data.h5 --model model.h5 --rows all -o whole.h5", array)
        merged, whole = (DataFile.open(array / file).scores() for file in ("merged.h5", "whole.h5"))
        np.testing.assert_allclose(merged, whole, atol=1e-5)
        print(f"array: merged shards differ from the whole by at most {np.abs(merged - whole).max():.1g}")


if __name__ == "__main__":
    main()
