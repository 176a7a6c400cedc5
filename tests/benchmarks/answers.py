"""Decision rules and mixed tables, with the default method and no pretrained model.

python -m tests.benchmarks.answers [one-path] [many-paths] [mixed] [--test dev]

Every figure is graded here, by scikit-learn, from what `Classifier` answers. With `--test dev` the test rows
are left alone. `mixed` needs `pip install hiclass`.
"""

import argparse
import time

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from hmlc_cli import Classifier, load_hierarchy
from tests.support import DATA

TEXT = {"mwpd": ["title", "text", "shop_category"], "reuters": ["title", "text"], "goemotions": ["text"]}


def load(name, graded):
    """The rows to learn from, those to grade, and the hierarchy."""
    paths = {part: DATA / name / f"{part}.jsonl.gz" for part in ("train", "dev", "test")}
    parts = {
        part: pd.read_json(path, lines=True, dtype=False).set_index("id").fillna("")
        for part, path in paths.items()
        if path.exists()
    }
    if "dev" not in parts:
        parts["dev"] = parts["train"].sample(frac=0.25, random_state=0)
        parts["train"] = parts["train"].drop(parts["dev"].index)
    seen = parts["train"] if graded == "dev" else pd.concat([parts["train"], parts["dev"]])
    return seen, parts[graded], load_hierarchy(str(DATA / name / "edges.tsv"))


def paths_to(leaves, tree):
    """A column for each of the three levels."""
    parent = {child: parent for parent, child in tree.pairs()}
    return np.array([[parent[parent[leaf]], parent[leaf], leaf] for leaf in leaves])


def weighted_f1(truth, answers):
    return np.mean([f1_score(truth[:, i], answers[:, i], average="weighted") for i in range(3)])


def one_path(graded):
    seen, new, tree = load("mwpd", graded)
    text, truth = TEXT["mwpd"], paths_to(new.labels.str[0], tree)
    model = Classifier(text=text, hierarchy=tree, threshold="stored").fit(seen[text], seen.labels.str[0])
    print(f"mwpd: weighted F1 {weighted_f1(truth, paths_to(model.predict(new), tree)):.4f}")
    chances = pd.DataFrame(model.predict_proba(new))
    for level, classes in enumerate(paths_to(model.classes_, tree).T):
        summed = chances.T.groupby(classes).sum()
        sure, right = summed.max().to_numpy(), summed.idxmax().to_numpy() == truth[:, level]
        error = np.abs(np.bincount(np.minimum(sure * 15, 14).astype(int), sure - right)).sum() / len(sure)
        print(f"  level {level + 1}: calibration error {error:.4f}, in 15 bins")
    answers = model.set_params(precision=0.95).fit(seen[text], seen.labels.str[0]).predict(new)
    answered, right = pd.notna(answers), (truth == answers[:, None]).any(axis=1)
    print(
        f"  at precision 0.95: precision {right[answered].mean():.4f}, answered {answered.mean():.4f}, "
        f"at a leaf {pd.Series(answers).isin(model.classes_).mean():.4f}"
    )


def many_paths(graded):
    for name, aims in (("reuters", ("f1_micro", "f1_macro")), ("goemotions", ("f1_macro",))):
        seen, new, tree = load(name, graded)
        coder = MultiLabelBinarizer().fit(pd.concat([seen, new]).labels)
        for aim in aims:
            model = Classifier("auto", tree, list(coder.classes_), "stored", TEXT[name], aim=aim)
            answers = model.fit(seen[TEXT[name]], coder.transform(seen.labels)).predict(new)
            truth = coder.transform(new.labels)
            micro = f1_score(truth, answers, average="micro")
            macro = f1_score(truth, answers, average=None, zero_division=0)[truth.any(axis=0)].mean()
            print(f"{name}, --aim {aim}: micro F1 {micro:.4f}, macro F1 {macro:.4f}")


def with_columns(rows, levels, random):
    """A price whose logarithm is the class's level plus noise; a brand and a date that are noise alone."""
    return rows.assign(
        price=np.exp(rows.labels.str[0].map(levels) + random.normal(0, 0.5, len(rows))).round(2),
        brand=[f"brand {number}" for number in np.minimum(random.zipf(1.3, len(rows)), 500)],
        listed=pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(1500, size=len(rows)), "D"),
    )


def peer_columns(rows):
    words = rows[TEXT["mwpd"]].to_numpy()
    return pd.DataFrame(
        {"words": list(map(" ".join, words)), "price": np.log(rows.price), "brand": rows.brand}
    ).assign(day=rows.listed.astype("int64"))


def milliseconds(answer, rows):
    """The median CPU time for one row."""
    times = []
    for row in range(100):
        one, start = rows[row : row + 1], time.process_time()
        answer(one)
        times.append(1000 * (time.process_time() - start))
    return f"{np.median(times):.1f} ms a row"


def mixed(graded):
    from hiclass import LocalClassifierPerParentNode

    seen, new, tree = load("mwpd", graded)
    random, text = np.random.default_rng(0), TEXT["mwpd"]
    levels = dict(zip(tree.names, random.normal(3, 1, len(tree)), strict=True))
    seen, new = with_columns(seen, levels, random), with_columns(new, levels, random)
    leaves, truth = seen.labels.str[0], paths_to(new.labels.str[0], tree)
    for others in ([], ["brand", "listed"], ["price", "brand", "listed"]):
        model = Classifier(text=text, hierarchy=tree, threshold="stored").fit(seen[text + others], leaves)
        figure = weighted_f1(truth, paths_to(model.predict(new), tree))
        print(f"hmlc, {', '.join(['text', *others])}: {figure:.4f}; {milliseconds(model.predict, new)}")

    words, numbers = (TfidfVectorizer(sublinear_tf=True), "words"), (StandardScaler(), ["price", "day"])
    for parts in ([words], [words, numbers, (OneHotEncoder(handle_unknown="ignore"), ["brand"])]):
        what, ours, theirs = "text" if len(parts) == 1 else "all", peer_columns(seen), peer_columns(new)
        flat = make_pipeline(make_column_transformer(*parts), LinearSVC(dual=True)).fit(ours, leaves)
        figure = weighted_f1(truth, paths_to(flat.predict(theirs), tree))
        print(f"TF-IDF and LinearSVC, {what}: {figure:.4f}; {milliseconds(flat.predict, theirs)}")
        local = LocalClassifierPerParentNode(LinearSVC(dual=True))
        local.fit(flat[0].transform(ours), paths_to(leaves, tree))
        print(f"HiClass, {what}: {weighted_f1(truth, local.predict(flat[0].transform(theirs))):.4f}")


if __name__ == "__main__":
    parts = {"one-path": one_path, "many-paths": many_paths, "mixed": mixed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--test", choices=["dev", "test"], default="test")
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.test)
