"""Time and peak memory of reading large score and label files, beside NumPy's and Arrow's own readers.

    python tests/benchmarks/read_speed.py [ROWS [CHECKOUT]]

Each reading runs in a fresh process, start-up included; hmlc's times are the least of two.
The default 100,000 x 500 needs 1.3 GB in $TMPDIR.
CHECKOUT is another version of hmlc, from 0.2.0 on, to time on the same files.
"""

import os
import subprocess
import sys
import tempfile
import time

CLASSES = 500
REPEATS = 2
LONG_LINES_PER_ROW = 50

WRITE = """
import h5py, numpy as np, pyarrow as pa
from pyarrow import csv

def write(name, columns, delimiter=","):
    csv.write_csv(pa.table(columns), name, csv.WriteOptions(delimiter=delimiter, quoting_style="none"))

values = np.random.default_rng(0).random(({rows}, {classes}), dtype=np.float32)
ids = np.array([f"row{{i}}" for i in range({rows})])
names = np.array([f"GO:{{i:07}}" for i in range({classes})])
np.save("scores.npy", values)
with h5py.File("scores.h5", "w") as file:
    file["out"] = values
for name, cells in (("scores.csv", values), ("labels.csv", (values > 0.9).astype(np.int8))):
    write(name, {{"id": ids, **dict(zip(names.tolist(), cells.T.copy()))}})
rows, best = np.arange({rows}).repeat({top}), np.argsort(-values)[:, :{top}].ravel()
write("long.tsv", {{"id": ids[rows], "class": names[best], "score": values[rows, best]}}, "\\t")
"""
OURS = "from hmlc_cli.reading.read import read_{0}; read_{0}({1!r})"
WIDE = "from pyarrow import csv; csv.read_csv({!r})"
LONG = (
    "import numpy as np; t = np.loadtxt('long.tsv', 'S10,S10,f8', skiprows=1); "
    "(a, i), (b, j) = (np.unique(t[f], return_inverse=True) for f in ('f0', 'f1')); "
    "m = np.full((len(a), len(b)), np.nan); m[i, j] = t['f2']"
)
CASES = [
    ("scores", "scores.npy", "import numpy as np; np.load('scores.npy')"),
    ("scores", "scores.h5", "import h5py; h5py.File('scores.h5')['out'][()]"),
    ("scores", "scores.csv", WIDE.format("scores.csv")),
    ("labels", "labels.csv", WIDE.format("labels.csv")),
    ("scores", "long.tsv", LONG),
]


def once(program, folder, **environment):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", program], cwd=folder, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, program
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024


def shown(cpu, wall, memory):
    return f"{cpu:6.2f} s CPU {wall:6.2f} s wall {memory:5.0f} MiB"


def main(rows=100_000, checkout=None):
    rows = int(rows)
    with tempfile.TemporaryDirectory() as folder:
        program = WRITE.format(rows=rows, classes=CLASSES, top=LONG_LINES_PER_ROW)
        print(f"{rows:,} x {CLASSES}; long.tsv has {rows * LONG_LINES_PER_ROW:,} lines")
        print("writing all five files:", shown(*once(program, folder)))
        for role, name, peer in CASES:
            versions = {"hmlc": {}} | ({"other": {"PYTHONPATH": checkout}} if checkout else {})
            turns = [
                [once(OURS.format(role, name), folder, **environment) for environment in versions.values()]
                for _ in range(REPEATS)
            ]
            for version, runs in zip(versions, zip(*turns, strict=True), strict=True):
                print(f"{name:11} {version:6} {shown(*min(runs))}")
            print(f"{name:11} {'peer':6} {shown(*once(peer, folder))}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
