"""Labels drawn at random, in a file that invites a leak: no figure may be better than chance.

The file is sorted by class, numbers its rows in a column that is not called `id`, and has most rows two or
three times.

python tests/benchmarks/null_labels.py chance           every CPU method, by each way of holding rows out
python tests/benchmarks/null_labels.py tests [FILES]    the share of `experiment`'s p-values under 0.05
"""

import contextlib
import json
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np

from hmlc_cli.commands.common.app import run as run_command
from hmlc_cli.workflows.comparing.results import read_runs
from hmlc_cli.workflows.comparing.summary import Summary

LEAVES = {"cat": "animal", "dog": "animal", "oak": "plant", "pine": "plant"}
DISTINCT_ROWS = 200
METHODS = (
    *("frequency", "auto", "mlmg", "ensemble", "sparse", "linear", "svm", "kernel", "forest", "leml"),
    *("fasttag", "mc-pos", "mlr-gl", "mlml-exact", "mlml-approx", "c-hmcnn"),
)
QUICK_METHODS = ("frequency", "linear", "kernel", "leml", "fasttag")
METRIC = "leaf.precision_at_1"


def hmlc(line):
    assert run_command([*line.split(), "--quiet"]) == 0, line


def write_data(seed):
    """all.h5, and split.h5 with test rows."""
    random = np.random.default_rng(seed)
    labels = np.sort(random.choice(list(LEAVES), DISTINCT_ROWS))
    features = random.random((DISTINCT_ROWS, 8)).round(4)
    rows = np.repeat(np.arange(DISTINCT_ROWS), random.integers(1, 4, DISTINCT_ROWS))
    lines = [["pmid", *(f"x{column}" for column in range(8)), "labels"]]
    lines += [[31_000_000 + number, *features[row], labels[row]] for number, row in enumerate(rows)]
    Path("rows.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    Path("tree.csv").write_text("parent,child\n" + "".join(f"{up},{leaf}\n" for leaf, up in LEAVES.items()))
    hmlc("import rows.csv --hierarchy tree.csv -o all.h5")
    hmlc(f"split all.h5 --test 0.4 --seed {seed} -o split.h5")


def figure(path):
    """The metric, and its standard error by the jackknife."""
    group, name = METRIC.split(".")
    result = json.loads(Path(path).read_text())
    moves = result["jackknife"][group][name]
    return result[group][name], np.sqrt((len(moves) - 1) * np.var(moves))


def chance():
    write_data(0)
    grading = "--metrics precision@1 --tag null=yes --format json -o result.json"
    print(f"{METRIC}, where chance is {1 / len(LEAVES)}; in brackets, standard errors above chance")
    print(f"{'':<12}{'split':>16}{'cross-validate':>16}{'experiment':>16}")
    for method in METHODS:
        hmlc(f"train split.h5 --method {method} -o model.h5")
        hmlc("predict split.h5 --model model.h5 -o scored.h5")
        hmlc(f"score scored.h5 {grading}")
        found = [figure("result.json")]
        hmlc(f"cross-validate all.h5 --method {method} --folds 3 -o scored.h5")
        hmlc(f"score scored.h5 {grading}")
        found.append(figure("result.json"))
        hmlc(f"experiment split.h5 --method {method} --missing 0.3 --metrics {METRIC} --dir runs --shard 0/1")
        found.append(figure(f"runs/{method}_missing0.3_seed0_max.json"))
        cells = (f"{value:.3f} ({(value - 1 / len(LEAVES)) / error:+.1f})" for value, error in found)
        print(f"{method:<12}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def tests(files=20):
    """Every pair of methods on each file."""
    found = {}
    for seed in range(int(files)):
        write_data(seed)
        methods = ",".join(QUICK_METHODS)
        hmlc(f"experiment split.h5 --method {methods} --missing 0.3 --seeds 1,2 --dir {seed} --shard 0/1")
        runs = read_runs(map(str, Path(str(seed)).glob("*.json")))
        for pair in combinations(QUICK_METHODS, 2):
            summary = Summary(
                [run for run in runs if run.tags["method"] in pair], reference={"method": pair[0]}
            )
            key = next(key for key in summary.groups if pair[1] in key)
            for metric, figures in summary.figures[key].items():
                found.setdefault(metric, []).append(figures.p)
    for metric, values in found.items():
        print(f"{metric:<16}p < 0.05 in {np.less(values, 0.05).sum()} of {len(values)} comparisons")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        {"chance": chance, "tests": tests}[sys.argv[1]](*sys.argv[2:])
