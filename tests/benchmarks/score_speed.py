"""Time and peak memory of whole `hmlc score` runs.

python tests/benchmarks/score_speed.py          100,000 x 500, beside scikit-learn
python tests/benchmarks/score_speed.py large    1,000,000 x 300 with a hierarchy, default metrics
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

HMLC = [sys.executable, "-m", "hmlc_cli"]
SCIKIT_LEARN = """
import json, time
import numpy as np
from sklearn.metrics import average_precision_score, label_ranking_average_precision_score
truth, scores = np.load("truth.npy"), np.load("scores.npy")
start, annotated = time.perf_counter(), truth.any(axis=1)
print(json.dumps({"all": {
    "ap": label_ranking_average_precision_score(truth[annotated], scores[annotated]),
    "auprc": average_precision_score(truth, scores, average="micro"),
    "auprc_macro": average_precision_score(truth, scores, average="macro"),
}, "calls": time.perf_counter() - start}))
"""


def synthetic(n, m, seed=0):
    """About 2% positives, rarer class by class, and scores that are right more often than not."""
    import numpy as np

    random = np.random.default_rng(seed)
    prevalence = (0.2 / np.arange(1, m + 1) ** 0.55).astype(np.float32)
    truth = (random.random((n, m), dtype=np.float32) < prevalence).astype(np.int8)
    logits = random.standard_normal((n, m), dtype=np.float32) + 2 * truth + np.log(prevalence)
    return truth, 1 / (1 + np.exp(-logits))


def write_arrays(folder):
    import numpy as np

    for name, values in zip(("truth", "scores"), synthetic(100_000, 500), strict=True):
        np.save(folder / f"{name}.npy", values)


def write_data_file(folder, n=1_000_000, m=300, step=50_000):
    import h5py
    import numpy as np

    random = np.random.default_rng(0)
    split = np.uint8(2 * (random.random(n) < 0.2))
    with h5py.File(folder / "data.h5", "w") as file:
        file.attrs.update(format="hmlc", format_version=1)
        file["ids"], file["classes"] = [f"row{i}" for i in range(n)], [f"class{j}" for j in range(m)]
        file["split"] = split
        file["hierarchy/edges"] = np.int32([(random.integers(min(c, 60)), c) for c in range(20, 170)])
        for name, dtype in (("truth", "i1"), ("labels", "i1"), ("scores", "f4")):
            file.create_dataset(name, (n, m), dtype)
        for start in range(0, n, step):
            rows = slice(start, start + step)
            truth, scores = synthetic(step, m, start)
            file["truth"][rows], file["scores"][rows] = truth, scores
            file["labels"][rows] = np.where(split[rows, None] == 2, -1, truth)
        file["scores"].attrs["fitted_splits"] = ["train"]


def prepare(write, folder):
    # In a process of its own, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write, folder).result()


def measure(title, command, folder):
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command} failed"
    wall, cpu, gigabytes = (
        time.perf_counter() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024e-9,
    )
    print(f"{title:<44}{wall:7.1f} s wall {cpu:7.1f} s CPU {gigabytes:6.2f} GB", flush=True)
    return output, wall, cpu


def beside_scikit_learn(folder):
    prepare(write_arrays, folder)
    score = [*HMLC, "score", "scores.npy", "--truth", "truth.npy", "--format", "json"]
    ours, wall, cpu = measure(
        "hmlc score, 3 metrics and their baselines", [*score, "--metrics", "ap,auprc,auprc_macro"], folder
    )
    measure("hmlc score, default metrics", score, folder)
    theirs, _, their_cpu = measure("scikit-learn, 3 metrics", [sys.executable, "-c", SCIKIT_LEARN], folder)
    ours, theirs = json.loads(ours), json.loads(theirs)
    print(f"the whole run is {theirs['calls'] / wall:.1f} times faster than scikit-learn's calls alone")
    print(f"and takes {their_cpu / cpu:.1f} times less CPU than its process")
    difference = max(abs(ours["all"][name] - value) for name, value in theirs["all"].items())
    print(f"largest difference: {difference:.1e}")


def large(folder):
    prepare(write_data_file, folder)
    measure("hmlc score, 200,000 test rows", [*HMLC, "score", "data.h5"], folder)
    measure("hmlc score --rows all", [*HMLC, "score", "data.h5", "--rows", "all"], folder)
    measure("hmlc cohere", [*HMLC, "cohere", "data.h5", "-q", "-o", os.devnull], folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (large if sys.argv[1:] == ["large"] else beside_scikit_learn)(Path(scratch))
