"""What a model may look at in a row: anything but its labels."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

from hmlc_cli.data.datafile import MADE_BY, DataFile
from hmlc_cli.errors import HmlcError, counted, listing
from hmlc_cli.graph.instances import PATH, Graph
from hmlc_cli.graph.scaling import Features, ScaleMethod, check_features
from hmlc_cli.hierarchy.matching import match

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
    feature_names: list[str] | None = None
    text: list[str] | None = None
    images: ImageSource | None = None
    graph: Graph | None = None
    named: bool = True  # False if the ids are only row numbers

    @classmethod
    def of(cls, data: DataFile, kinds: Collection[str], image_root: str | None = None) -> Inputs:
        """Those of the `kinds` that the file has."""
        found = [kind for kind in kinds if data.has(PATHS[kind])]
        inputs = cls(data.name, data.ids, np.arange(data.n_rows))
        if "features" in found:
            names = data.read_strings("feature_names") if data.has("feature_names") else None
            inputs = replace(inputs, features=data.features(), feature_names=names)
        if "images" in found:
            from hmlc_cli.maple.images.sources import image_source

            inputs = replace(inputs, images=image_source(data, image_root))
        text, graph = data.text() if "text" in found else None, Graph.of(data) if "graph" in found else None
        return replace(inputs, text=text, graph=graph)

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
        return replace(self, **others)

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

    def with_columns(self, names: list[str] | None, count: int | None, model: str) -> Inputs:
        """With the features that a model was trained on, in its order."""
        inputs = self
        if self.features is not None and names and self.feature_names and names != self.feature_names:
            columns = match(names, self.feature_names)
            if lacking := [name for name, column in zip(names, columns, strict=True) if column < 0]:
                raise HmlcError(
                    f"{self.name} lacks {counted(len(lacking), 'feature')} of {model}: {listing(lacking)}"
                )
            inputs = replace(self, features=self.features[:, columns], feature_names=names)
        if inputs.features is not None and count not in (None, inputs.features.shape[1]):
            raise HmlcError(f"{self.name} has {inputs.features.shape[1]} features, but {model} has {count}")
        return inputs
