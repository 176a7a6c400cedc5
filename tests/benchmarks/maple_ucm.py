"""MAPLE's fast preset on UC Merced, beside the flat model and the paper's head and loss.

    python -m tests.benchmarks.maple_ucm FOLDER [PART ...]

A part is `embed`, or `all` or `4-shot` followed by a model, such as `4-shot/flat`. The default is every part,
which takes about an hour of CPU time. Finished steps are kept in FOLDER.
"""

import json
import shlex
import sys
from pathlib import Path
from statistics import mean

from tests.benchmarks.timed import step
from tests.support import DATA

MODELS = {
    "maple": "",
    "flat": "--flat",
    "paper-head-and-loss": "--head pooled --loss adaptive --head-learning-rate 1e-3",
    "flat-attentive": "--flat --head attentive",
}
UCM = shlex.quote(str(DATA / "ucm"))
IMPORT = (
    f"hmlc import --images {UCM}/images --labels {UCM}/LandUse_Multilabeled.txt --hierarchy aid"
    f" --val-ids {UCM}/ucmercedmultilabel_val.csv --test-ids {UCM}/ucmercedmultilabel_test.csv -o all.h5"
)


def train_and_score(folder, data, model, seed):
    name = f"{data}-{model}"
    # The run that is timed against embed starts from nothing, and leaves its cache to the others.
    cache = "timed-cache" if name == "all-maple" or (folder / "timed-cache").exists() else "cache"
    options = f"--preset fast {MODELS[model]} --seed {seed} --cache-dir {cache} --run-dir {name}"
    training = step(folder, name, f"hmlc train-maple {data}.h5 {options} -o {name}.h5")
    script = f"hmlc predict {data}.h5 --model {name}.h5 --cache-dir {cache} | hmlc score --format json"
    report = json.loads(step(folder, f"{name}-score", script)["stdout"])
    return training, report


def measure(folder, labels, model):
    runs = []
    for seed in range(1 if labels == "all" else 3):
        data = "all" if labels == "all" else f"shots{seed}"
        if labels != "all":
            step(folder, data, f"hmlc split all.h5 --shots 4 --seed {seed} -o {data}.h5")
        runs.append(train_and_score(folder, data, model, seed))
    micro, macro = ([report["leaf"][key] for _, report in runs] for key in ("auprc", "auprc_macro"))
    wall, cpu = (mean(run[key] for run, _ in runs) for key in ("wall", "cpu"))
    print(
        f"{labels}/{model}: leaf AUPRC micro {mean(micro):.4f} ({', '.join(f'{x:.4f}' for x in micro)}),"
        f" macro {mean(macro):.4f}, violations {max(report['all']['violations'] for _, report in runs):g},"
        f" training {wall:.0f} s ({cpu:.0f} CPU s)",
        flush=True,
    )
    return runs[0][0]


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    parts = sys.argv[2:] or [
        "embed",
        *(f"{labels}/{model}" for labels in ("all", "4-shot") for model in MODELS),
    ]
    step(folder, "import", IMPORT)
    times = {}
    for part in parts:
        if part == "embed":
            times[part] = step(folder, "embed", "hmlc embed all.h5 -o features.h5")
            print(f"embed: {times[part]['wall']:.0f} s ({times[part]['cpu']:.0f} CPU s)", flush=True)
        else:
            times[part] = measure(folder, *part.split("/"))
    if {"embed", "all/maple"} <= times.keys():
        wall, cpu = (times["all/maple"][key] / times["embed"][key] for key in ("wall", "cpu"))
        print(f"the full run takes {wall:.2f} times one embed pass ({cpu:.2f} in CPU time)")


if __name__ == "__main__":
    main()
