"""What a model may look at in a row: anything but its labels."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.columns import Columns
from hmlc_cli.data.datafile import MADE_BY, DataFile
from hmlc_cli.data.row_keys import RowKeys, digests, feature_digests, positions
from hmlc_cli.errors import HmlcError, counted
from hmlc_cli.graph.instances import PATH, Graph
from hmlc_cli.graph.scaling import Features, ScaleMethod, check_features

if TYPE_CHECKING:
    from hmlc_cli.images.source import ImageSource

Kind = Literal["features", "text", "images", "graph"]
PATHS = {"features": "features", "text": "text", "images": "images", "graph": PATH}


@dataclass(frozen=True)
class Inputs:
    name: str  # of their file, for messages
    ids: list[str]
    rows: NDArray[np.intp]  # their positions in the file, by which `images` and `graph` go
    features: Features | None = None
    columns: Columns = Columns()  # noqa: RUF009 (it is frozen)
    text: list[str] | None = None
    images: ImageSource | None = None
    graph: Graph | None = None
    named: bool = True  # False if the ids are only row numbers

    @classmethod
    def of(cls, data: DataFile, kinds: Collection[str], image_root: str | None = None) -> Inputs:
        """Those of the `kinds` that the file has."""
        found = [kind for kind in kinds if data.has(PATHS[kind])]
        inputs = cls(data.name, data.ids, np.arange(data.n_rows), columns=Columns.load(data).only(found))
        if "features" in found:
            inputs = replace(inputs, features=_features_of(data))
        if "images" in found:
            from hmlc_cli.images.rows import image_source

            inputs = replace(inputs, images=image_source(data, image_root))
        text, graph = data.text() if "text" in found else None, Graph.of(data) if "graph" in found else None
        return replace(inputs, text=text, graph=graph, named=not data.attrs("ids").get("numbered"))

    @classmethod
    def of_values(
        cls, name: str, ids: list[str] | None, features: Any, text: list[str] | None, columns: Columns
    ) -> Inputs:
        """Rows that are in no data file. Without `ids` they are numbered."""
        rows = np.arange(len(text or ()) if features is None else features.shape[0])
        features = features if features is not None and features.shape[1] else None
        return cls(name, ids or list(map(str, rows.tolist())), rows, features, columns, text, named=bool(ids))

    def as_file(self, classes: list[str]) -> DataFile:
        data = DataFile.create(self.ids, classes, self.name)
        if not self.named:  # so that no network takes the first row for its node 0
            data.put("ids", self.ids, {"numbered": True})
        if self.features is not None:
            data.set_features(self.features)
        if self.text is not None:
            data.set_text(self.text)
        self.columns.store(data)
        return data

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: NDArray[np.integer]) -> Inputs:
        if len(rows) == len(self) and (rows == np.arange(len(self))).all():
            return self
        return replace(
            self,
            ids=[self.ids[row] for row in rows.tolist()],
            rows=self.rows[rows],
            features=None if self.features is None else self.features[rows],
            text=None if self.text is None else [self.text[row] for row in rows.tolist()],
        )

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in PATHS if getattr(self, kind) is not None]

    def only(self, kinds: Collection[str]) -> Inputs:
        others: dict = {kind: None for kind in PATHS if kind not in kinds}
        return replace(self, columns=self.columns.only(kinds), **others)

    def require(self, kinds: Collection[str], user: str) -> None:
        """Refuse inputs that have none of the `kinds`."""
        if kinds and not set(kinds) & set(self.kinds):
            paths = [PATHS[kind] for kind in kinds]
            raise HmlcError(
                f"{self.name} has no /{' or /'.join(paths)}, which {user} needs; "
                f"run {' or '.join(MADE_BY[path] for path in paths)} first"
            )

    def checked_features(self, scale: ScaleMethod = "none", impute: bool = True) -> Features:
        """The features, if they can be scaled so. With `impute` they may hold NaN, for `Scaling` to fill."""
        self.require(["features"], "this method")
        assert self.features is not None
        check_features(self.features, self.ids, self.name, scale, impute)
        return self.features

    def places_among(self, keys: RowKeys, features: Features | None) -> NDArray[np.intp]:
        """Where each row is among a model's own, or -1: by its id, if it has one, and by these features."""
        found = None if features is None else feature_digests(features)
        if self.named:
            return keys.find(RowKeys(digests(self.ids), features=found))
        if found is None or keys.features is None:
            return np.full(len(self), -1)
        return positions(found, keys.features)

    def encoded_by(self, columns: Columns, count: int | None, model: str) -> Inputs:
        """With the `count` features that a model was trained on, as its `columns` encode them."""
        features = self.features
        if features is None:
            return self
        if columns.features and self.columns.features:
            features = columns.carry(features, self.columns, self.name, model)
        if count not in (None, features.shape[1]):
            raise HmlcError(f"{self.name} has {features.shape[1]} features, but {model} has {count}")
        return replace(self, features=features, columns=columns)


def _features_of(data: DataFile) -> Features:
    """A row that `update` has added has no embedding yet, and the mean of the others is no stand-in."""
    features = data.features()
    is_embedded = bool({"backbone", "model", "text_model"} & data.attrs("features").keys())
    if is_embedded and (waiting := int(np.isnan(features[:, :1].sum(axis=1)).sum())):
        raise HmlcError(f"{data.name} has {counted(waiting, 'row')} with no features yet; run `hmlc embed`")
    return features
