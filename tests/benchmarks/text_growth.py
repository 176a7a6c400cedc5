"""What the sparse method costs as a collection grows.

python -m tests.benchmarks.text_growth [init] [dense]

init: a model of 99% of TIB-SID's gnd records takes the last 1% by --init, beside a training on all of them.
dense: training and prediction on 10,000 and on 100,000 synthetic rows of 128 dense features.
With RESULTS=folder, finished steps are kept, and the full training of text_peers is used again.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks import text_peers
from tests.benchmarks.timed import measured


def init(results):
    folder, options = results / "gnd-all-test-1-1", argparse.Namespace(graded="test", every=1, threads=1)
    whole = text_peers.run(folder, "gnd", "all", "hmlc", options)
    records = (folder / "train.jsonl").read_text().splitlines(keepends=True)
    (folder / "most.jsonl").write_text("".join(line for at, line in enumerate(records) if at % 100))
    importing = text_peers.importing("gnd", "all").replace("train.jsonl", "most.jsonl")
    measured(folder, "most-import", f"{importing} -o most-data.h5")
    first = measured(folder, "most", "hmlc train most-data.h5 -o most-model.h5")
    more = measured(folder, "more", "hmlc train hmlc-data.h5 --init most-model.h5 -o more-model.h5")
    predicting = "hmlc predict hmlc-data.h5 --model more-model.h5 --assigned --top 5"
    measured(folder, "more-scores", f"{predicting} | hmlc export --rows test --top 5 -o more.tsv")
    print(f"training on 99%: {first['CPU s']:.1f} CPU s; adding 1%: {more['CPU s']:.1f} CPU s")
    print(f"nDCG@5: {text_peers.ndcg_at_5(folder, 'more'):.4f}, and {whole['nDCG@5']:.4f} trained at once")


def dense(results):
    for rows in (10_000, 100_000):
        folder, random = results / f"dense-{rows}", np.random.default_rng(0)
        folder.mkdir(parents=True, exist_ok=True)
        classes = random.integers(100, size=rows)
        points = random.normal(size=(100, 32))[classes] + 1.5 * random.normal(size=(rows, 32))
        features = points @ random.normal(size=(32, 128)) + random.normal(size=(rows, 128))
        np.save(folder / "x.npy", features.astype(np.float32))
        np.save(folder / "y.npy", np.eye(100, dtype=np.int8)[classes])
        measured(
            folder, "import", "hmlc import --features x.npy --labels y.npy | hmlc split --test 0.2 -o d.h5"
        )
        script = "hmlc train d.h5 --method sparse -o m.h5; hmlc predict d.h5 --model m.h5 -o scored.h5"
        seconds = measured(folder, "run", script)["CPU s"]
        measured(folder, "score", "hmlc score scored.h5 --metrics ndcg@1")
        print(f"{rows:,} rows: {seconds:.1f} CPU s", (folder / "score.log").read_text(), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["init", "dense"]:
            {"init": init, "dense": dense}[part](Path(os.environ.get("RESULTS", scratch)))
