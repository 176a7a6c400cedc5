"""Any method as a scikit-learn estimator."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hmlc_cli.data import frames
from hmlc_cli.data.attach import attach_hierarchy
from hmlc_cli.data.columns import Columns
from hmlc_cli.data.modelfile import ModelFile
from hmlc_cli.data.rules import Aim
from hmlc_cli.errors import HmlcError, listing
from hmlc_cli.files import StrPath
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.learners.contract import Runtime
from hmlc_cli.learners.inputs import Inputs
from hmlc_cli.learners.registry import learner_class, make_learner
from hmlc_cli.learners.stored import Trained, from_bytes
from hmlc_cli.matrices import NEGATIVE, POSITIVE, LabelMatrix
from hmlc_cli.reading.options import ReadOptions
from hmlc_cli.reading.read import read_frame, read_inputs
from hmlc_cli.reading.vocabularies.load import load_hierarchy
from hmlc_cli.settings import declared
from hmlc_cli.workflows.scoring.api import auprc, unnamed_classes
from hmlc_cli.workflows.training import train

NUMBERS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float32, "ensure_all_finite": "allow-nan"}
ENCODED = (
    "Y holds a 2. If cross_val_predict(method='predict_proba') renumbered the unknown labels, "
    "call it with Classifier(threshold=None) and no `method`, which gives the same scores"
)


class Classifier(ClassifierMixin, BaseEstimator):
    """A method of `hmlc train`, whose settings are the other keywords.

    X is an array, a sparse matrix, a list of texts, or a data frame of numbers, categories, dates and the
    columns `text`. Y is rows x classes: 1, 0, and -1 or NaN for unknown. `classes` names the columns of an
    array. `threshold` is where `predict` cuts the scores: a number, "stored" for the model's decision rule,
    or None for no cut. The keywords `aim`, `paths`, `precision`, `recall` and `confidence` shape that rule,
    as the flags of `hmlc train` do.
    """

    def __init__(
        self,
        method: str = "auto",
        hierarchy: Hierarchy | StrPath | None = None,
        classes: Sequence[str] | None = None,
        threshold: float | Literal["stored"] | None = 0.5,
        text: Sequence[str] | None = None,
        **settings: Any,
    ) -> None:
        self.method, self.hierarchy, self.classes, self.threshold = method, hierarchy, classes, threshold
        self.text, self._settings = text, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        own = super().get_params(deep=False)
        self._settings = self._settings | {key: value for key, value in params.items() if key not in own}
        return super().set_params(**{key: value for key, value in params.items() if key in own})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise HmlcError("Classifier requires y to be passed, but the target y is None")
        for_rule = {key: value for key, value in self._settings.items() if self._is_for_rule(key, value)}
        learner = make_learner(self.method, {k: v for k, v in self._settings.items() if k not in for_rule})
        if for_rule.keys() - {"paths"} and self.threshold != "stored":
            raise HmlcError(f'{listing(for_rule)}: `predict` follows the rule only with threshold="stored"')
        hierarchy = self.hierarchy
        if hierarchy is not None and not isinstance(hierarchy, Hierarchy):
            hierarchy = load_hierarchy(os.fspath(hierarchy))
        inputs = self._first_inputs(X)
        check_consistent_length(inputs.ids, y)
        ids = frames.row_names(X) or frames.row_names(y) or []
        ids = ids if len(set(ids)) == len(inputs) else inputs.ids
        self.classes_, labels, self._one_of = self._targets(_in_order_of(X, y), hierarchy)
        data = replace(inputs, name="the training data", ids=ids, named=True).as_file(self._names)
        data.set_codes("labels", labels)
        if hierarchy is not None:
            attach_hierarchy(data, hierarchy)
        self._label_type = np.dtype(int) if frames.is_frame(y) or sparse.issparse(y) else np.asarray(y).dtype
        for_rule.setdefault("paths", "one" if self._one_of else "auto")
        self._adopt(train(data, learner, Runtime(), aim=Aim(**for_rule)))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """A score between 0 and 1 for each row and each of `classes_`, with parent >= child."""
        check_is_fitted(self)
        scores = self.trained_.scores(self._inputs(X), Runtime(), assigned=self._one_of)
        limits = np.finfo(np.float32)
        chances = np.clip(scores.dense("the scores")[:, self._columns], limits.tiny, 1 - limits.epsneg)
        return chances / chances.sum(axis=1, keepdims=True) if self._one_of else chances

    def predict(self, X: Any) -> NDArray:
        """1 for each class that is decided, else 0. After a y of one class a row, that class."""
        check_is_fitted(self)
        if self.threshold == "stored":
            return self._decided(X)
        scores = self.predict_proba(X)
        if self.threshold is None:
            return scores
        if self._one_of:
            return self.classes_[scores.argmax(axis=1)]
        return (scores >= np.float32(self.threshold)).astype(self._label_type)

    def _decided(self, X: Any) -> NDArray:
        trained, hierarchy = self.trained_, self.trained_.hierarchy
        scores = trained.scores(self._inputs(X), Runtime())
        decided = trained.rule.decide(scores, hierarchy).dense("the answers") == POSITIVE
        if not (self._one_of and trained.rule.one_path):
            return decided[:, self._columns].astype(self._label_type)
        # A promise may leave a row with a parent that y never had, or with no answer.
        answers = np.where(decided.any(axis=1), (decided * hierarchy.levels).argmax(axis=1), -1)
        choices = np.array([*hierarchy.names, None], dtype=object)
        choices[self._columns] = self.classes_
        return choices[answers] if trained.rule.promise else choices[answers].astype(self.classes_.dtype)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The micro AUPRC of the known cells. After a y of one class a row, the accuracy."""
        check_is_fitted(self)
        y = _in_order_of(X, y)
        if self._one_of:
            return super().score(X, y, sample_weight)
        if sample_weight is not None:
            raise HmlcError("the AUPRC of several labels a row takes no sample_weight")
        return auprc(frames.by_name(y, None, self._names, "Y"), self.predict_proba(X))

    def save(self, path: StrPath) -> None:
        """Write the model file that `hmlc predict` and `load_model` read."""
        check_is_fitted(self)
        about = {"one_of": self._one_of, "follows_rule": self.threshold == "stored"}
        self.trained_.file.put("columns", json.dumps(self.classes_.tolist(), default=str), about)
        self.trained_.file.save(path)

    def _is_for_rule(self, key: str, value: Any) -> bool:
        """Whether a keyword is for the decision rule. A method's own setting of that name comes first."""
        if key == "precision":  # MAPLE's is a word, such as bf16
            return not isinstance(value, str)
        return key in vars(Aim()) and key not in declared(learner_class(self.method))

    @property
    def _names(self) -> list[str]:
        return [str(name) for name in self.classes_]

    def _adopt(self, trained: Trained) -> None:
        self.trained_, self._columns = trained, trained.file.match_classes(self._names, "Y").positions

    def _targets(self, y: Any, hierarchy: Hierarchy | None) -> tuple[NDArray, Any, bool]:
        """The classes, the label matrix, and whether y named one class for each row."""
        names = frames.column_names(y)
        if not (names or sparse.issparse(y)):
            y = np.asarray(y)
            if y.ndim != 2 or (y.shape[1] == 1 and not np.isin(np.nan_to_num(y), (-1, 0, 1)).all()):
                y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
                check_classification_targets(y)
                classes, codes = np.unique(y, return_inverse=True)
                return classes, (codes[:, None] == np.arange(len(classes))).astype(np.int8), True
        values, count = frames.numbers(y, "Y"), y.shape[1]
        if sparse.issparse(values):
            stored = LabelMatrix.of(values, NEGATIVE)
            labels: Any = stored.with_values(frames.label_codes(stored.stored.data, "Y"), NEGATIVE)
        elif values.min(initial=0) == 0 and values.max(initial=0) == 2:
            raise HmlcError(ENCODED)
        else:
            labels = frames.label_codes(values, "Y")
        if names and not frames.is_numbering(names):
            return np.array(list(y.columns), dtype=object), labels, False
        if self.classes is not None:
            if len(self.classes) != count:
                raise HmlcError(f"`classes` has {len(self.classes)} names for the {count} columns of Y")
            return np.array(list(self.classes), dtype=object), labels, False
        if hierarchy is None or set(map(str, range(count))) <= set(hierarchy.names):
            return np.arange(count), labels, False
        return np.array(unnamed_classes(hierarchy, count, "Y"), dtype=object), labels, False

    def _first_inputs(self, X: Any) -> Inputs:
        """The training rows. Each column of a frame is an input, of the kind that its values show."""
        if self.text is not None and not frames.is_frame(X):
            raise HmlcError("`text` names columns, so X must be a data frame")
        if self.text is None and (texts := _texts(X)):
            return _as_inputs(None, texts, Columns(text=tuple(frames.column_names(X) or ())))
        if self.text is None and not (frames.is_frame(X) and _has_words_or_dates(X)):
            features = validate_data(self, X, **NUMBERS)
            return _as_inputs(features, None, Columns.named(frames.column_names(X) or ()))
        validate_data(self, X, skip_check_array=True)
        rows = read_frame(X.reset_index(drop=True) if hasattr(X, "index") else X, self._text_columns)
        return _as_inputs(rows.values, rows.text, rows.columns or Columns())

    def _inputs(self, X: Any) -> Inputs:
        """New rows. A frame has either the model's columns or the features that those are encoded as."""
        kinds, columns, names = self.trained_.kinds, self.trained_.columns, frames.column_names(X)
        if kinds == ["text"] and (not names or len(columns.text) < 2) and (texts := _texts(X)):
            return _as_inputs(None, texts, columns)
        if names and ("text" in kinds or not set(columns.feature_names) <= set(names)):
            rows = read_inputs(
                X, columns, ReadOptions(text=",".join(self._text_columns) or None, id_column="none")
            )
            return _as_inputs(rows.values, rows.text, columns)
        if names and hasattr(self, "feature_names_in_"):
            return _as_inputs(check_array(X[columns.feature_names], **NUMBERS), None, columns)
        texts = _texts(X)  # which a model of features then refuses, or ignores if it reads nothing
        return _as_inputs(None if texts else validate_data(self, X, reset=False, **NUMBERS), texts, Columns())

    @property
    def _text_columns(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else list(self.text or ())


def load_model(path: StrPath) -> Classifier:
    """A model file of any method, as a fitted `Classifier`."""
    with ModelFile.open(path) as opened:
        trained: Trained = from_bytes(opened.to_bytes(), opened.name)
    file, about = trained.file, trained.file.attrs("columns")
    threshold: Any = "stored" if trained.rule.promise or about.get("follows_rule") else 0.5
    model = Classifier(file.kind, trained.hierarchy, None, threshold, **trained.settings)
    classes = json.loads(file.read_strings("columns")[0]) if file.has("columns") else trained.hierarchy.names
    model.classes_ = np.array(classes, object if any(isinstance(name, str) for name in classes) else None)
    model._label_type, model._one_of = np.dtype(int), bool(about.get("one_of"))
    model._adopt(trained)
    if trained.feature_count is not None:
        model.n_features_in_ = trained.feature_count
    if trained.columns.features:
        model.feature_names_in_ = np.array(trained.columns.feature_names, dtype=object)
    return model


def _as_inputs(features: Any, texts: list[str] | None, columns: Columns) -> Inputs:
    features = sparse.csr_array(features) if sparse.issparse(features) else features
    return Inputs.of_values("X", None, features, texts, columns)


def _has_words_or_dates(frame: Any) -> bool:
    """Whether a frame of pandas or Polars has a column of anything but numbers and truth values."""
    numeric = ("int", "uint", "float", "bool", "sparse")
    return not all(str(kind).lower().startswith(numeric) for kind in frame.dtypes)


def _texts(X: Any) -> list[str] | None:
    """The rows of a list, series or single column of strings. A missing one is empty."""
    shape = getattr(X, "shape", ())
    if sparse.issparse(X) or shape[1:] not in ((), (1,)):
        return None
    items = np.asarray(X, dtype=object)
    items = items[:, 0] if items.ndim == 2 and items.shape[1] == 1 else items
    if items.ndim != 1 or not any(isinstance(item, str) for item in items):
        return None
    missing = ("None", "nan", "<NA>")
    return [item if isinstance(item, str) else "" if str(item) in missing else str(item) for item in items]


def _in_order_of(X: Any, y: Any) -> Any:
    """A frame or series of labels with its rows in the order of X's index, if both have one."""
    ours, theirs = frames.row_names(X), frames.row_names(y)
    if (
        not (ours and theirs)
        or ours == theirs
        or (frames.is_numbering(ours) and set(ours).isdisjoint(theirs))
    ):
        return y
    return y.iloc[frames.positions(theirs, ours, "Y", "row")]
