"""`audit`, `amend` and `decide` on real data with planted mistakes, beside cleanlab (`pip install cleanlab`).

Usage: python -m tests.benchmarks.curation FOLDER TASK...   (finished steps in FOLDER are reused)

  wrong:DATA:DRAW[:SEED,...]   swap 10% of the tags; DATA is corel5k or ucm, DRAW is frequency or uniform,
                               or added, for which the true tags stay too
  count:DATA[:SEED,...]        the stated range of wrong tags, with 0, 5 and 20% swapped or added
  forgotten                    delete 25% of Corel5k's tags
  review:WRONG:DELETED         five rounds of 200 answers on Corel5k, with those shares of its tags spoiled
  decide:DATA                  200 random splits of rows that the model never saw; DATA may also be bk
  offers                       swap 5% of mwpd's categories, and mend them on the page, in Chromium
  page                         5,000 library records on the review page, in Chromium
"""

import csv
import json
import re
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score

from hmlc_cli.data.closure import closed_upward
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.workflows.deciding.guarantee import certify
from hmlc_cli.workflows.deciding.promising import sample_of
from tests.benchmarks.timed import step
from tests.curation.browser import reviewer
from tests.curation.spoiling import spoiled, tags_of, with_tags
from tests.support import DATA, import_corel5k

UCM, TIB, MWPD = DATA / "ucm", DATA / "tib-sid", DATA / "mwpd"
IMPORTS = {
    "corel5k": import_corel5k(),
    "ucm": f"hmlc import --images {UCM}/images --labels {UCM}/LandUse_Multilabeled.txt --hierarchy aid "
    f"--val-ids {UCM}/ucmercedmultilabel_val.csv --test-ids {UCM}/ucmercedmultilabel_test.csv "
    "| hmlc embed",
    "bk": f"hmlc import {TIB}/dev.jsonl.gz --text title,abstract --label-columns bk "
    f"--hierarchy {TIB}/bk-edges.tsv --class-names {TIB}/bk-names.tsv",
    "mwpd": f"hmlc import {MWPD}/train.jsonl.gz --text title,text --label-columns labels "
    f"--hierarchy {MWPD}/edges.tsv --class-names {MWPD}/names.tsv",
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


def count(folder, name, seeds="0"):
    runs = [("swapped", 0), *((draw, share) for draw in ("swapped", "added") for share in (0.05, 0.2))]
    for seed, (draw, share) in product(map(int, seeds.split(",")), runs):
        data, run = clean(folder, name), f"count-{name}-{draw}-{share}-{seed}"
        true = tags_of(data)
        with_tags(data, spoiled(true, seed, wrong=share) | (true & (draw == "added"))).save(
            folder / f"{run}.h5"
        )
        done = step(folder, run, f"hmlc audit {run}.h5 --kind wrong 2>&1 -o {run}.tsv")
        *cells, chances = cells_of((folder / f"{run}.tsv").read_text(), data, "probability")
        planted = ~true[*cells]
        ap = average_precision_score(planted, chances) if planted.any() else np.nan
        print(run, stated(done, planted.sum()), f"AP {ap:.3f}", f"{done['cpu']:.0f} CPU s", sep="\t")


def stated(done, wrong):
    found = re.search(r"between ([\d,]+) and ([\d,]+)", done["stdout"])
    if not found:
        return f"{wrong} wrong, and no count"
    least, most = (int(number.replace(",", "")) for number in found.groups())
    return f"{wrong} wrong, {'within' if least <= wrong <= most else 'OUTSIDE'} {least} to {most}"


def forgotten(folder):
    """A deleted tag is a hit, and an ancestor of any tag is passed over."""
    data = clean(folder, "corel5k")
    true = tags_of(data)
    tags = spoiled(true, 0, deleted=0.25)
    data.set_codes("labels", np.where(tags, 1, -1))
    data.save(folder / "forgotten.h5")
    wanted = true & ~data.hierarchy().propagate_max(tags)
    implied = data.hierarchy().propagate_max(true) & ~wanted
    done = step(folder, "forgotten", "hmlc audit forgotten.h5 --kind missing")
    rows, columns, values = cells_of(done["stdout"], data, "probability")
    graded = ~implied[rows, columns]
    hits, values = wanted[rows, columns][graded], values[graded]
    ap = average_precision_score(hits, values) * hits.sum() / wanted.sum()
    tops = [f"top {k} {hits[:k].mean():.3f} (stated {values[:k].mean():.3f})" for k in (300, 1000)]
    print("forgotten", f"AP {ap:.3f}", *tops, f"{done['cpu']:.0f} CPU s", sep="\t")


def review(folder, wrong_share, deleted_share):
    data, run = clean(folder, "corel5k"), f"review-{wrong_share}-{deleted_share}"
    true = tags_of(data)
    tags = spoiled(true, 0, wrong=float(wrong_share), deleted=float(deleted_share))
    with_tags(data, tags).save(folder / f"{run}-0.h5")
    right, mended = data.hierarchy().propagate_max(true), []
    for number in range(5):
        done = step(
            folder,
            f"audit-{run}-{number}",
            f"hmlc audit {run}-{number}.h5 --top 200 -o {run}-{number}.tsv 2>&1",
        )
        rows, columns, chances = cells_of((folder / f"{run}-{number}.tsv").read_text(), data, "probability")
        left = (tags_of(DataFile.open(folder / f"{run}-{number}.h5")) & ~right).sum()
        lines = [
            f"{data.ids[r]},{data.classes[c]},{right[r, c]:d}\n" for r, c in zip(rows, columns, strict=True)
        ]
        (folder / "answers.csv").write_text("id,class,label\n" + "".join(lines))
        script = f"hmlc amend {run}-{number}.h5 --answers answers.csv -o {run}-{number + 1}.h5"
        step(folder, f"amend-{run}-{number}", script)
        mended.append(int((right[rows, columns] != tags[rows, columns]).sum()))
        print(f"round {number + 1}: {stated(done, left)}; mended {mended[-1]}, stated {chances.sum():.0f}")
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
    labels = closed_upward(data.label_matrix(), data.hierarchy(), data.derived())
    scores, labels = (matrix[pool].take_columns(leaves) for matrix in (data.score_matrix(), labels))
    every = sample_of(scores, labels, np.arange(len(pool)))
    order = np.argsort(-every.scores)
    rows, values, true = every.rows[order], every.scores[order], every.right[order]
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


def offers(folder):
    """A reviewer who knows the truth takes an offer where one is right, and otherwise searches by name."""
    data = clean(folder, "mwpd")
    true = tags_of(data)
    tags = spoiled(true, 0, wrong=0.05)
    with_tags(data, tags).save(folder / "offers.h5")
    step(folder, "offers", "hmlc audit offers.h5 --kind wrong -o offers.html")
    hierarchy, right = data.hierarchy(), dict(zip(data.ids, true.argmax(axis=1), strict=True))
    swapped, ways = dict(zip(data.ids, (tags != true).any(axis=1), strict=True)), Counter()

    def place(options, column):
        return next((at for at, text in enumerate(options) if text.endswith(data.classes[column])), None)

    with reviewer(folder) as hands:
        hands.open(folder / "offers.html")
        while question := hands.question():
            column = right[question[1]]
            if not swapped[question[1]]:
                hands.press("y", "KeyY")
            elif (at := place(hands.texts("#offers small"), column)) is not None:
                hands.press(str(at + 1), f"Digit{at + 1}")
                ways["offered"] += 1
            else:
                hands.press("f", "KeyF")
                hands.paste(hierarchy.titles[column])
                hands.click("[role=option]", nth=place(hands.texts("[role=option] small"), column))
                ways["searched"] += 1
        hands.save()
    step(folder, "offers-amend", "hmlc amend offers.h5 --answers answers.tsv -o mended.h5")
    left = (tags_of(DataFile.open(folder / "mended.h5")) != true).any(axis=1).sum()
    print(f"offers: of {sum(swapped.values())} wrong rows, {dict(ways)}; {left} are still wrong")


def page(folder):
    """The CPU time of the page's thread: to load, and for each of 100 answers that follow 4,800 others."""
    clean(folder, "bk")
    done, file = step(folder, "page", "hmlc audit bk.h5 --top 5000 -o page.html"), folder / "page.html"
    with reviewer(folder) as hands:
        browser = hands.driver

        def spent():
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        browser.execute_cdp_cmd("Performance.enable", {})
        hands.open(file)
        loaded = spent()
        browser.execute_script("""
            state.steps = [...items.keys()].slice(0, 4800).map((at) => [at, "yes"]);
            state.done = 4800;
            replay();
            for (let key = 0; key < 100; key++) {
                document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "y", bubbles: true}));
                document.body.offsetHeight;
            }""")
        key = (spent() - loaded) / 100
    made = f"made in {done['cpu']:.0f} CPU s, {file.stat().st_size / 1e6:.1f} MB"
    print(f"page: {made}, loads in {loaded:.0f} CPU ms, {key:.0f} a key")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    tasks = {task.__name__: task for task in (wrong, count, forgotten, review, decide, offers, page)}
    for task, *arguments in (word.split(":") for word in sys.argv[2:]):
        tasks[task](Path(sys.argv[1]), *arguments)
        sys.stdout.flush()
