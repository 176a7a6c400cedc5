"""Time and peak memory of whole `hmlc score` runs.

python tests/benchmarks/score_speed.py          100,000 x 500, beside scikit-learn
python tests/benchmarks/score_speed.py large    1,000,000 x 300 with a hierarchy, default metrics
python tests/benchmarks/score_speed.py sparse [ROWS]    the top 100 of 200,000 classes for 1,000,000 rows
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


def top_scores(n, m, k, random):
    """Three true classes a row, and k stored scores that hold two of them."""
    import numpy as np
    from scipy.sparse import csr_array

    shares = np.sort(random.random((n, k + 1)) ** 3, axis=1)  # the earlier classes are the commoner
    columns = (shares * (m - k - 1) + np.arange(k + 1)).astype(np.int32)
    values, true = random.random((n, k), dtype=np.float32) ** 8, [3, k // 2, k]
    values[:, true[:2]] **= 0.05
    truth = csr_array((np.ones(3 * n, np.int8), columns[:, true].ravel(), np.arange(n + 1) * 3), (n, m))
    return truth, csr_array((values.ravel(), columns[:, :k].ravel(), np.arange(n + 1) * k), (n, m))


def write_sparse_files(folder, n, m=200_000):
    import numpy as np
    from scipy import sparse

    from hmlc_cli import DataFile, Hierarchy
    from hmlc_cli.matrices import LabelMatrix

    random = np.random.default_rng(0)
    for name, matrix in zip(("truth", "scores"), top_scores(2_000, 50_000, 100, random), strict=True):
        sparse.save_npz(folder / f"{name}.npz", matrix)
    parts = [top_scores(n // 20, m, 100, random) for _ in range(20)]
    truth, scores = (sparse.vstack(blocks, "csr") for blocks in zip(*parts, strict=True))
    data = DataFile.create([f"row{i}" for i in range(n)], [f"class{j}" for j in range(m)])
    tree = Hierarchy(data.classes, [(child // 20 - 1, child) for child in range(20, m)])
    data.set_hierarchy(tree, np.zeros(m, bool))
    for path in ("labels", "truth"):
        data.set_codes(path, LabelMatrix.of(truth, 0))
    data.set_scores(scores, "import")
    data.save(folder / "data.h5")


def prepare(write, *arguments):
    # In a process of its own, because a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write, *arguments).result()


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


def sparse_scores(folder, rows=1_000_000):
    prepare(write_sparse_files, folder, int(rows))
    score = [*HMLC, "score", "-q"]
    measure("hmlc score, 2,000 x 50,000 in .npz", [*score, "scores.npz", "--truth", "truth.npz"], folder)
    at_5 = ["--assigned", "--metrics", "ndcg@5,psp@5"]
    measure("hmlc score --assigned, ndcg@5 and psp@5", [*score, "data.h5", *at_5], folder)
    measure("hmlc score, default metrics", [*score, "data.h5"], folder)


if __name__ == "__main__":
    benchmark = (
        {"large": large, "sparse": sparse_scores}[sys.argv[1]] if sys.argv[1:] else beside_scikit_learn
    )
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch), *sys.argv[2:])
