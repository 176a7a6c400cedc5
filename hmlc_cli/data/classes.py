"""The classes of a stored file: their keys, names and hierarchy, and the vocabulary that they are from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import Classes, ClassMatch, match_classes
from hmlc_cli.hierarchy.stored import dump_json, load_json

_PATHS = ("classes", "class_keys", "class_names", "hierarchy")


class ClassFile(Container):
    """Do not change the hierarchies that it returns: they are read once, and shared."""

    @property
    def n_classes(self) -> int:
        return self.shape("classes")[0]

    @cached_property
    def classes(self) -> list[str]:
        return self.read_strings("classes")

    def class_keys(self) -> list[str]:
        """Each class's identifier in its vocabulary, or else the class itself."""
        return self.hierarchy().keys

    def class_names(self) -> list[str]:
        """What people call each class: its label in the vocabulary, or else the class itself."""
        return self.hierarchy().titles

    def hierarchy(self) -> Hierarchy:
        """The hierarchy over `classes`, in their order; all singletons if the file has none."""
        return self._hierarchy

    def vocabulary(self) -> Hierarchy:
        """Every class that the file knows of, also those that no row has."""
        return self._vocabulary

    def match_classes(
        self, given: Classes, source: str, renames: Mapping[str, str] | None = None
    ) -> ClassMatch:
        """Find another file's classes among this one's."""
        return match_classes(given, self.hierarchy(), source, self.name, renames, self.vocabulary())

    def set_classes(self, classes: Sequence[str]) -> None:
        """Rename or resize the classes; the caller then replaces every array that has a class axis."""
        self.put("classes", list(classes), self.attrs("classes"))
        self.drop("class_keys")

    def put_hierarchy(self, hierarchy: Hierarchy, vocabulary: Hierarchy | None = None) -> None:
        """Store these classes and their edges, and the `vocabulary` that they are part of, spelled alike."""
        self.set_classes(hierarchy.names)
        self.put("hierarchy/edges", hierarchy.edges)
        self.put_vocabulary((vocabulary or hierarchy).joined(hierarchy))

    def put_vocabulary(self, vocabulary: Hierarchy) -> None:
        """Store what is known of the classes and of others. Without a hierarchy, that is keys and names."""
        keys = [vocabulary.keys[vocabulary.index[name]] for name in self.classes]
        titles = {name: title for name in vocabulary.names if (title := vocabulary.about(name).title)}
        self.drop("class_keys")
        self.drop("class_names")
        if keys != self.classes:
            self.put("class_keys", keys)
        if titles:
            self.put("class_names/classes", list(titles))
            self.put("class_names/names", list(titles.values()))
        if self.has("hierarchy"):
            untitled = {name: replace(vocabulary.info[name], title=None) for name in titles}
            self.put("hierarchy/yaml", dump_json(vocabulary.with_info(untitled)))
            self._described = vocabulary  # as it would be read

    def drop(self, path: str) -> None:
        super().drop(path)
        if path.partition("/")[0] in _PATHS:
            for cached in ("classes", "_described", "_hierarchy", "_vocabulary"):
                vars(self).pop(cached, None)

    @cached_property
    def _described(self) -> Hierarchy:
        """The stored document, with the keys and names that are stored beside it."""
        whole = self._read_document() if self.has("hierarchy/yaml") else Hierarchy([])
        whole = whole.over([*whole.names, *self.classes])
        whole = whole.titled(self._paired("class_names/classes", "class_names/names"))
        keys = self._paired("classes", "class_keys").items()
        other = {name: key for name, key in keys if key not in (name, whole.about(name).code)}
        return whole.with_info({name: replace(whole.about(name), code=key) for name, key in other.items()})

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        whole = self._described
        if not self.has("hierarchy/edges"):
            return whole.over(self.classes)
        edges = self.read("hierarchy/edges")
        if edges.size and (edges.ndim != 2 or edges.shape[1] != 2 or (edges != np.round(edges)).any()):
            raise self.error("hierarchy/edges", "must be e x 2 integers: (parent, child) class indices")
        try:
            return whole.like(self.classes, edges)
        except HmlcError as error:
            raise HmlcError(f"{self.name}: {error}") from None

    @cached_property
    def _vocabulary(self) -> Hierarchy:
        """Above the file's own classes, /hierarchy/edges overrules the document."""
        return self._hierarchy.joined(self._described).over(self._described.names)

    def _read_document(self) -> Hierarchy:
        text = self.read_strings("hierarchy/yaml")[0]
        if (stored := load_json(text)) is not None:
            return stored
        from hmlc_cli.hierarchy.document import parse_hierarchy

        return parse_hierarchy(text, f"{self.name}: /hierarchy/yaml")

    def _paired(self, names: str, values: str) -> dict[str, str]:
        if not self.has(values):
            return {}
        if self.shape(names) != self.shape(values):
            raise self.error(values, f"must have one entry for each of /{names}")
        return dict(zip(self.read_strings(names), self.read_strings(values), strict=True))
