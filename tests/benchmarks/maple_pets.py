"""A short run of the paper's own configuration, and the fast preset, on 370 Oxford-IIIT Pets images.

    python -m tests.benchmarks.maple_pets FOLDER [paper|fast ...]

Two epochs of ViT-B/16 take about 15 minutes of CPU time. Finished steps are kept in FOLDER.
"""

import json
import shlex
import sys
from pathlib import Path

from tests.benchmarks.timed import step
from tests.support import DATA

RUNS = {"paper": "--preset paper --epochs 2", "fast": "--preset fast"}
PETS = shlex.quote(str(DATA / "pets"))


def leaf_auprc(folder, name, script):
    report = json.loads(step(folder, f"{name}-score", f"{script} | hmlc score --format json")["stdout"])
    leaf = report["leaf"]
    return f"leaf AUPRC micro {leaf['auprc']:.3f}, macro {leaf['auprc_macro']:.3f}"


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    source = f"hmlc import --images {PETS}/images --labels {PETS}/classification.csv --hierarchy pets"
    step(folder, "import", f"{source} | hmlc split --test 0.5 -o pets.h5")
    print("label frequency:", leaf_auprc(folder, "frequency", "hmlc baseline pets.h5 --method frequency"))
    for name in sys.argv[2:] or RUNS:
        run = step(folder, name, f"hmlc train-maple pets.h5 {RUNS[name]} --run-dir {name} -o {name}.h5")
        epochs = [json.loads(line) for line in (folder / name / "metrics.jsonl").read_text().splitlines()]
        print(f"{name}:", leaf_auprc(folder, name, f"hmlc predict pets.h5 --model {name}.h5"))
        print("  training loss by epoch:", ", ".join(f"{epoch['train_loss']:.3f}" for epoch in epochs))
        print(f"  {run['wall']:.0f} s ({run['cpu']:.0f} CPU s)", flush=True)


if __name__ == "__main__":
    main()
