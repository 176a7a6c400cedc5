import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from hmlc_cli import Classifier, DataFile, Hierarchy, HmlcError, load_model

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(90, 4)), [f"row{i}" for i in range(90)], list("wxyz"))
TRUTH = pd.DataFrame(X.to_numpy()[:, :3] > 0.3, X.index, ["cat", "dog", "oak"]).astype(int)
Y = TRUTH.mask(RANDOM.random(TRUTH.shape) < 0.3)
ANIMALS = Hierarchy.from_pairs([("animal", "cat"), ("animal", "dog")])


@pytest.mark.parametrize("method", ["linear", "mlmg"])
def test_scikit_learns_checks(method):
    check_estimator(Classifier(method), on_skip=None)


def test_a_saved_model_is_the_file_that_predict_reads(hmlc):
    model = Classifier("mlmg", ANIMALS, k=5, beta=2).fit(X[:60], Y[:60])
    model.save("model.h5")
    X[60:].to_csv("new.csv", index_label="id")
    hmlc("import", "--features", "new.csv", "-o", "new.h5")
    hmlc("predict", "new.h5", "--model", "model.h5", "-o", "new.h5")
    scores, loaded = model.predict_proba(X[60:]), load_model("model.h5")
    assert list(model.classes_) == list(loaded.classes_) == ["cat", "dog", "oak"]
    np.testing.assert_allclose(scores, DataFile.open("new.h5").scores()[:, :3], atol=1e-6)
    for copy in (loaded, pickle.loads(pickle.dumps(model)), clone(loaded).fit(X[:60], Y[:60])):
        np.testing.assert_allclose(copy.predict_proba(X[60:]), scores, atol=1e-7)


def test_frames_are_matched_by_index_and_column_name():
    model = Classifier("kernel").fit(X, Y)
    turned = Classifier("kernel").fit(X, Y[::-1])
    np.testing.assert_array_equal(turned.predict_proba(X[list("zyxw")]), model.predict_proba(X))
    expected = average_precision_score(TRUTH, model.predict_proba(X), average="micro")
    assert model.score(X, TRUTH.iloc[::-1, ::-1]) == pytest.approx(expected)
    with pytest.raises(HmlcError, match="lacks the row 'row0'"):
        Classifier("kernel").fit(X, Y.rename(index={"row0": "other"}))
    with pytest.raises(HmlcError, match="'w'"):
        model.predict(X.rename(columns={"w": "v"}))


def test_every_spelling_of_the_same_problem_gives_the_same_scores():
    expected = Classifier("linear", c=1).fit(X, Y).predict_proba(X)
    for features, labels in [
        (X.to_numpy(), Y.fillna(-1).to_numpy(int)),
        (X.to_numpy().tolist(), Y.astype("Int8")),
    ]:
        np.testing.assert_array_equal(
            Classifier("linear", c=1).fit(features, labels).predict_proba(features), expected
        )
    whole = Classifier("kernel", scale="none").fit(X, TRUTH).predict_proba(X)
    features, labels = sparse.csr_matrix(X), sparse.csr_matrix(TRUTH)
    stored = Classifier("kernel", scale="none").fit(features, labels).predict_proba(features)
    np.testing.assert_allclose(stored, whole, atol=1e-3)


def test_pipelines_searches_and_cross_validation():
    labels = Y.fillna(-1).astype(int)
    pipeline = make_pipeline(StandardScaler(), Classifier("linear", ANIMALS))
    search = GridSearchCV(pipeline, {"classifier__c": [1e-9, 1]}, cv=3).fit(X, labels)
    assert search.best_params_ == {"classifier__c": 1} and search.best_score_ > 0.9
    model = Classifier("linear", ANIMALS, threshold=None, c=1)
    scores = cross_val_predict(model, X, Y, cv=KFold(3))
    np.testing.assert_array_equal(scores[:30], clone(model).fit(X[30:], Y[30:]).predict_proba(X[:30]))
    assert cross_val_predict(Classifier("linear"), X, TRUTH, cv=3, method="predict_proba").shape == (90, 3)
    with pytest.raises(HmlcError, match="threshold=None"):
        cross_val_predict(Classifier("linear"), X, labels, cv=3, method="predict_proba")


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"method": "kernal"}, "did you mean 'kernel'"),
        ({"method": "linear", "c": -1}, "above 0"),
        ({"method": "linear", "beta": 1}, "unknown setting 'beta'"),
        ({"method": "maple"}, "no /images"),
        ({"hierarchy": "aid"}, "3 unnamed columns"),
        ({"precision": 0.9}, 'threshold="stored"'),
        ({"classes": ["a"]}, "1 names for the 3 columns"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(HmlcError, match=message):
        Classifier(**arguments).fit(X, Y.to_numpy())


def shop(rows=120):
    """The title tells a kettle from a lamp, and only the price a toy from either."""
    random = np.random.default_rng(0)
    kinds = random.choice(["kettle", "lamp", "toy"], rows)
    shape = np.where(kinds == "toy", random.choice(["kettle", "lamp"], rows), kinds)
    words = {"kettle": "boils water", "lamp": "bright bulb"}
    return pd.DataFrame(
        {
            "title": [f"{words[each]} model {row}" for row, each in enumerate(shape)],
            "price": np.where(kinds == "toy", 3, 30) + random.normal(size=rows).round(2),
            "brand": random.choice(["Acme", "Bolt", None], rows),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(400, size=rows), "D"),
        }
    ), kinds


def test_a_mixed_frame_gets_the_answers_of_the_commands_alone_or_in_any_batch(hmlc):
    frame, kinds = shop()
    model = Classifier(text=["title"], threshold="stored").fit(frame[:90], kinds[:90])
    new = frame[90:].assign(note="unused")[["sold", "note", "brand", "price", "title"]]
    new.loc[91, "brand"] = "Unheard"
    assert (model.predict(new) == kinds[90:]).mean() > 0.9
    scores = model.predict_proba(new)
    np.testing.assert_allclose(model.predict_proba(new[1:2]), scores[1:2], atol=1e-6)
    model.save("model.h5")
    np.testing.assert_array_equal(load_model("model.h5").predict_proba(pd.concat([new, new]))[30:], scores)
    new.to_csv("new.csv", index_label="id", sep=";")
    new.reset_index(names="id").to_json("new.jsonl", orient="records", lines=True, date_format="iso")
    for name in ("new.csv", "new.jsonl"):
        hmlc("predict", name, "--model", "model.h5", "-o", "new.h5")
        np.testing.assert_allclose(DataFile.open("new.h5").scores(), scores, atol=1e-5)
        lines = hmlc("export", "new.h5", "--decided").stdout.splitlines()[1:]
        assert [line.split("\t")[:2] for line in lines] == [
            [str(i), c] for i, c in zip(new.index, model.predict(new), strict=True)
        ]
    new.drop(columns="price").to_csv("new.csv", index=False)
    assert "'price'" in hmlc("predict", "new.csv", "--model", "model.h5", "-o", "new.h5", status=1).stderr


def test_a_promise_may_answer_with_a_parent_or_not_at_all():
    random = np.random.default_rng(0)
    features = random.normal(size=(1500, 1))
    y = np.where(features[:, 0] + random.normal(0, 0.7, 1500) > 0, "oak", random.choice(["cat", "dog"], 1500))
    model = Classifier("linear", ANIMALS, threshold="stored", c=1, precision=0.88).fit(features, y)
    assert model.predict([[-3], [0], [3]]).tolist() == ["animal", None, "oak"]
