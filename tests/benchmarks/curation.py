"""`audit`, `amend` and `decide` on real data with planted mistakes, beside cleanlab (`pip install cleanlab`).

Usage: python -m tests.benchmarks.curation FOLDER TASK...   (finished steps in FOLDER are reused)

  wrong:DATA:DRAW[:SEED,...]   swap 10% of the tags; DATA is corel5k or ucm, DRAW is frequency or uniform,
                               or added, for which the true tags stay too
  forgotten                    delete 25% of Corel5k's tags; HMLC_EARLIER is a checkout to compare with
  review:WRONG:DELETED         five rounds of 200 answers on Corel5k, with those shares of its tags spoiled
  decide:DATA                  200 random splits of rows that the model never saw; DATA may also be bk
  page                         5,000 library records on the review page, in Chromium
"""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.data.sparse import take_columns
from hmlc_cli.workflows.deciding.decide import sample_of
from hmlc_cli.workflows.deciding.guarantee import certify
from tests.benchmarks.timed import step
from tests.curation.browser import chromium
from tests.curation.spoiling import spoiled, tags_of, with_tags
from tests.support import DATA, import_corel5k

UCM, TIB = DATA / "ucm", DATA / "tib-sid"
IMPORTS = {
    "corel5k": import_corel5k(),
    "ucm": f"hmlc import --images {UCM}/images --labels {UCM}/LandUse_Multilabeled.txt --hierarchy aid "
    f"--val-ids {UCM}/ucmercedmultilabel_val.csv --test-ids {UCM}/ucmercedmultilabel_test.csv "
    "| hmlc embed",
    "bk": f"hmlc import {TIB}/dev.jsonl.gz --text title,abstract --label-columns bk "
    f"--hierarchy {TIB}/bk-edges.tsv --class-names {TIB}/bk-names.tsv",
}
KERNEL = {"corel5k": "--method kernel --set scale=hellinger", "ucm": "--method kernel --set scale=l2"}


def clean(folder, name):
    if not (folder / f"{name}.h5").exists():
        step(folder, name, f"{IMPORTS[name]} -o {name}.h5")
    return DataFile.open(folder / f"{name}.h5")


def cells_of(text, data, value):
    """The rows, columns and values of a long table."""
    rows, columns = ({name: at for at, name in enumerate(names)} for names in (data.ids, data.classes))
    lines = list(csv.DictReader(text.splitlines(), delimiter="\t"))
    found = [(rows[line["id"]], columns[line["class"]]) for line in lines]
    return *np.array(found).T, np.array([float(line[value]) for line in lines])


def cleanlab_doubts(tags, chances):
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    labels = [np.flatnonzero(row).tolist() for row in tags]
    return -get_label_quality_scores_per_class(labels, chances.clip(0, 1))


def logistic_scores(features, tags):
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import normalize

    features = normalize(np.sqrt(features) if features.min() >= 0 else features)
    points = PCA(256, random_state=0).fit_transform(features)
    points /= np.sqrt(points.var(axis=0).sum())
    chances = np.zeros(tags.shape)
    for rest, fold in KFold(5, shuffle=True, random_state=0).split(points):
        for column in np.flatnonzero(tags[rest].any(axis=0)):
            model = LogisticRegression(C=10).fit(points[rest], tags[rest, column])
            chances[fold, column] = model.predict_proba(points[fold])[:, 1]
    return chances


def wrong(folder, name, draw, seeds="0,1,2"):
    figures = []
    for seed in map(int, seeds.split(",")):
        data, run = clean(folder, name), f"{name}-{draw}-{seed}"
        true = tags_of(data)
        tags = spoiled(true, seed, wrong=0.1, uniform=draw == "uniform") | (true & (draw == "added"))
        with_tags(data, tags).save(folder / f"{run}.h5")
        rows = np.flatnonzero(data.split() < 2)
        if not (folder / f"{run}.npy").exists():
            np.save(folder / f"{run}.npy", logistic_scores(data.features()[rows], tags[rows]))
        step(folder, f"{run}-folds", f"hmlc cross-validate {run}.h5 {KERNEL[name]} -o {run}-folds.h5")
        own = DataFile.open(folder / f"{run}-folds.h5").scores()[rows]
        done = step(folder, f"audit-{run}", f"hmlc audit {run}.h5 --kind wrong")
        *cells, chances = cells_of(done["stdout"], data, "probability")
        doubts = np.zeros(tags.shape)
        doubts[*cells] = chances
        rankings = [
            doubts[rows],
            *(cleanlab_doubts(tags[rows], s) for s in (np.load(folder / f"{run}.npy"), own)),
        ]
        aps = [average_precision_score(~true[tags], values[tags[rows]]) for values in rankings]
        figures.append([*aps, chances[:300].mean(), (~true[*cells][:300]).mean(), done["cpu"]])
    heads = ("audit AP", "cleanlab, logistic", "cleanlab, hmlc's kernel", "top 300 stated", "wrong", "CPU s")
    for head, values in zip(heads, np.array(figures).T, strict=True):
        print(f"{name}, {draw}\t{head}\t{values.mean():.3f}\t{values.round(3)}")


def forgotten(folder):
    """Both lists are graded alike: a deleted tag is a hit, and an ancestor of any tag is passed over."""
    data = clean(folder, "corel5k")
    true = tags_of(data)
    tags = spoiled(true, 0, deleted=0.25)
    data.set_codes("labels", np.where(tags, 1, -1))
    data.save(folder / "forgotten.h5")
    earlier = f"PYTHONPATH={os.environ['HMLC_EARLIER']} " if "HMLC_EARLIER" in os.environ else ""
    solve = f"{earlier}hmlc solve-mlmg forgotten.h5 --auto | {earlier}hmlc export --new --rows train --top 40"
    wanted = true & ~data.hierarchy().propagate_max(tags)
    implied = data.hierarchy().propagate_max(true) & ~wanted
    runs = (
        ("audit-forgotten", "hmlc audit forgotten.h5 --kind missing", "probability"),
        ("solve", solve, "score"),
    )
    for name, script, value in runs:
        done = step(folder, name, script)
        rows, columns, values = cells_of(done["stdout"], data, value)
        order = np.argsort(-values, kind="stable")
        order = order[~implied[rows, columns][order]]
        hits, values = wanted[rows, columns][order], values[order]
        ap = average_precision_score(hits, values) * hits.sum() / wanted.sum()
        tops = [f"top {k} {hits[:k].mean():.3f} (stated {values[:k].mean():.3f})" for k in (300, 1000)]
        print(name, f"AP {ap:.3f}", *tops, f"{done['cpu']:.0f} CPU s", sep="\t")


def review(folder, wrong_share, deleted_share):
    data, run = clean(folder, "corel5k"), f"review-{wrong_share}-{deleted_share}"
    true = tags_of(data)
    tags = spoiled(true, 0, wrong=float(wrong_share), deleted=float(deleted_share))
    with_tags(data, tags).save(folder / f"{run}-0.h5")
    right, mended = data.hierarchy().propagate_max(true), []
    for number in range(5):
        done = step(folder, f"audit-{run}-{number}", f"hmlc audit {run}-{number}.h5 --top 200")
        rows, columns, chances = cells_of(done["stdout"], data, "probability")
        lines = [
            f"{data.ids[r]},{data.classes[c]},{right[r, c]:d}\n" for r, c in zip(rows, columns, strict=True)
        ]
        (folder / "answers.csv").write_text("id,class,label\n" + "".join(lines))
        script = f"hmlc amend {run}-{number}.h5 --answers answers.csv -o {run}-{number + 1}.h5"
        step(folder, f"amend-{run}-{number}", script)
        mended.append(int((right[rows, columns] != tags[rows, columns]).sum()))
        print(f"round {number + 1}: mended {mended[-1]}, stated {chances.sum():.0f}")
    by_chance = 1000 * (tags & ~right).sum() / tags.sum()
    print(f"{run}: mended {sum(mended)}, at random {by_chance:.0f}: {sum(mended) / by_chance:.1f} times")
    for number in (0, 5):
        script = (
            f"hmlc baseline {run}-{number}.h5 --method kernel --scale hellinger | hmlc score --format json"
        )
        report = json.loads(step(folder, f"score-{run}-{number}", script)["stdout"])
        print(f"test AP after {number} rounds: {report['all']['ap']:.4f}")


def decide(folder, name):
    """A third of the labelled rows fit the model. In each split, a third of the others set the threshold."""
    clean(folder, name)
    method = KERNEL.get(name, "--method sparse --set fast=true")
    script = (
        f"hmlc split {name}.h5 --test 0 --val 0.67 -o {name}-split.h5; hmlc train {name}-split.h5 {method} "
        f"--hold-out-val | hmlc predict {name}-split.h5 --model - --rows val -o {name}-scored.h5"
    )
    step(folder, f"scored-{name}", script)
    data = DataFile.open(folder / f"{name}-scored.h5")
    pool, leaves = np.flatnonzero(data.split() == 1), np.flatnonzero(data.hierarchy().is_leaf)
    labels = closed_upward(data.matrix("labels"), data.hierarchy(), data.derived())
    scores, labels = (take_columns(matrix[pool], leaves, 0) for matrix in (data.matrix("scores"), labels))
    every = sample_of(scores, labels, np.arange(len(pool)))
    order = np.argsort(-every.scores)
    rows, values, true = every.rows[order], every.scores[order], every.true[order]
    outcomes = {
        promise: [] for promise in (("precision", 0.9), ("precision", 0.7), ("recall", 0.9), ("recall", 0.7))
    }
    for seed in range(200):
        checked = np.random.default_rng(seed).permutation(len(pool))[: len(pool) // 3]
        sample, others = sample_of(scores, labels, checked), ~np.isin(np.arange(len(pool)), checked)
        hits, ranked = np.cumsum(true[others[rows]]), values[others[rows]]
        curves = {
            "precision": hits / np.arange(1, len(hits) + 1),
            "recall": hits / every.positives[others].sum(),
        }
        for (measure, level), found in outcomes.items():
            threshold, met = certify(sample, measure, level, 0.95), np.flatnonzero(curves[measure] >= level)
            if threshold is not None and (accepted := np.count_nonzero(ranked >= threshold)):
                best = 1 + met[-1 if measure == "precision" else 0] if len(met) else 0
                found.append((curves[measure][accepted - 1], accepted, best))
    for (measure, level), found in outcomes.items():
        reached, accepted, best = np.array(found or [[np.nan] * 3]).T
        print(
            *(f"{name}, {len(checked)} rows", f"{measure} {level}", f"promised {len(found)} of 200"),
            *(f"missed {(reached < level).sum()}", f"mean {reached.mean():.3f}"),
            f"accepts {accepted.mean():.0f}; in hindsight {best.mean():.0f}",
            sep="\t",
        )


def page(folder):
    """The CPU time of the page's thread: to load, and for each of 100 answers that follow 4,800 others."""
    clean(folder, "bk")
    done, file = step(folder, "page", "hmlc audit bk.h5 --top 5000 -o page.html"), folder / "page.html"
    with chromium(folder) as browser:

        def spent():
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        browser.execute_cdp_cmd("Performance.enable", {})
        browser.get(file.resolve().as_uri())
        loaded = spent()
        browser.execute_script("""
            state.steps = [...items.keys()].slice(0, 4800).map((at) => [at, "yes"]);
            answers = new Map(state.steps);
            for (let key = 0; key < 100; key++) {
                dispatchEvent(new KeyboardEvent("keydown", {key: "n"}));
                document.body.offsetHeight;
            }""")
        key = (spent() - loaded) / 100
    made = f"made in {done['cpu']:.0f} CPU s, {file.stat().st_size / 1e6:.1f} MB"
    print(f"page: {made}, loads in {loaded:.0f} CPU ms, {key:.0f} a key")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    tasks = {task.__name__: task for task in (wrong, forgotten, review, decide, page)}
    for task, *arguments in (word.split(":") for word in sys.argv[2:]):
        tasks[task](Path(sys.argv[1]), *arguments)
        sys.stdout.flush()
