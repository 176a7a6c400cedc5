"""`knn-graph | solve-mlmg | score` at scale: python -m tests.benchmarks.mlmg_scale [CASE ...]

All cases but `corel5k` and `go` are synthetic, with only the shape of the data set that they are named after.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import DATA, ENVIRONMENT, import_corel5k, shell

# Rows, features, classes, edges, share of test rows, share of the other rows that have labels.
SYNTHETIC = {
    "100k": (100_000, 128, 300, 150, 0.1, 1.0),
    "1m": (1_000_000, 128, 300, 150, 0.1, 1.0),
    "100k-approx": (100_000, 128, 300, 150, 0.1, 1.0),
    "100k-1%-labelled": (100_000, 128, 300, 150, 0.1, 0.01),
    "espgame-shape": (20_770, 1000, 268, 129, 0.1, 1.0),
    "iaprtc12-shape": (19_627, 1000, 291, 179, 0.1, 1.0),
    "mediamill-shape": (43_907, 120, 101, 63, 0.294, 1.0),
}
GO = f"{DATA}/clus/cellcycle_GO"
REAL = {
    "corel5k": import_corel5k(),
    "go": f"hmlc import {GO}.train.arff --val-table {GO}.valid.arff --test-table {GO}.test.arff",
}
GRAPH_OPTIONS = {
    "corel5k": "--scale minmax",
    "go": "--scale standard --impute mean",
    "100k-approx": "--method approx",
}


def write_synthetic(path, n, d, m, edges, test_share, labelled_share):
    """200 overlapping clusters in 16 dimensions, mapped into d with noise; about 3.5 labels a row."""
    import h5py
    import numpy as np

    random = np.random.default_rng(0)
    centres, embedding = random.normal(size=(200, 16)), random.normal(size=(16, d))
    directions = random.normal(size=(16, m))
    directions /= np.linalg.norm(directions, axis=0)
    cuts = np.linspace(2.7, 4.4, m)
    split = np.uint8(2 * (random.random(n) < test_share))
    with h5py.File(path, "w") as file:
        file.attrs.update(format="hmlc", format_version=1)
        file["ids"], file["classes"] = [f"row{i}" for i in range(n)], [f"class{j}" for j in range(m)]
        file["split"] = split
        file["hierarchy/edges"] = np.int32(
            [(random.integers(min(c, m // 5)), c) for c in range(15, 15 + edges)]
        )
        for name, width, dtype in (("features", d, "f4"), ("truth", m, "i1"), ("labels", m, "i1")):
            file.create_dataset(name, (n, width), dtype)
        for start in range(0, n, 20_000):
            rows = slice(start, min(start + 20_000, n))
            size = rows.stop - start
            latent = centres[random.integers(200, size=size)] + random.normal(size=(size, 16))
            file["features"][rows] = latent @ embedding + random.standard_normal((size, d), dtype=np.float32)
            truth = latent @ directions + 0.5 * random.standard_normal((size, m), dtype=np.float32) > cuts
            unlabelled = (split[rows] == 2) | (random.random(size) >= labelled_share)
            file["truth"][rows], file["labels"][rows] = truth, np.where(unlabelled[:, None], -1, truth)


def run_pipe(folder, commands):
    """The wall time of a real pipe, and each process's CPU seconds and peak gigabytes."""
    began, processes = time.perf_counter(), []
    for command in commands:
        source = processes[-1].stdout if processes else None
        processes.append(
            subprocess.Popen(
                command.split(), cwd=folder, env=ENVIRONMENT, stdin=source, stdout=subprocess.PIPE
            )
        )
        if source:
            source.close()
    usage = []
    for process in processes:
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0, process.args
        usage.append((used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9))
    return time.perf_counter() - began, usage


def measure(case, folder):
    if case in REAL:
        shell(f"{REAL[case]} -o data.h5", folder)
    else:  # in another process, since a child's peak memory starts from its parent's
        script = f"from {__spec__.name} import *; write_synthetic('{folder}/data.h5', *{SYNTHETIC[case]})"
        subprocess.run([sys.executable, "-c", script], check=True)
    commands = [
        f"hmlc knn-graph data.h5 -q {GRAPH_OPTIONS.get(case, '')}",
        "hmlc solve-mlmg -q",
        "tee solved.h5",
        "hmlc score -q --format json -o score.json",
    ]
    wall, usage = run_pipe(folder, commands)
    info = json.loads(shell("hmlc info solved.h5 --format json", folder).stdout)
    graph, solver = info["instance_graph"], info["solver"]
    parts = [
        f"{name} {cpu:.0f} CPU s, {peak:.2f} GB"
        for name, (cpu, peak) in zip(("graph", "solve", "", "score"), usage, strict=True)
        if name
    ]
    print(
        f"{case}: {wall:.1f} s; {'; '.join(parts)}; {graph['method']} search, recall {graph['recall']:.3f}; "
        f"{solver['iterations']} sweeps in {solver['seconds']:.2f} s; "
        f"AP {json.loads(Path(folder, 'score.json').read_text())['all']['ap']:.3f}",
        flush=True,
    )
    return wall


if __name__ == "__main__":
    times = {}
    for name in sys.argv[1:] or [*REAL, *SYNTHETIC]:
        with tempfile.TemporaryDirectory() as scratch:
            times[name] = measure(name, scratch)
    for small in ("100k", "100k-approx"):
        if {"1m", small} <= times.keys():
            print(f"1m takes {times['1m'] / times[small]:.1f} times as long as {small}")
