"""The classes of a stored file: their keys, names and hierarchy, and the vocabulary that they are from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hmlc_cli.data.container import Container
from hmlc_cli.errors import HmlcError
from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.document import dump_json, header_alone, parse_hierarchy
from hmlc_cli.hierarchy.matching import Classes, ClassMatch, match_classes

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
            for cached in ("classes", "_document", "_described", "_hierarchy", "_vocabulary"):
                vars(self).pop(cached, None)

    @cached_property
    def _document(self) -> str:
        return self.read_strings("hierarchy/yaml")[0] if self.has("hierarchy/yaml") else ""

    @cached_property
    def _described(self) -> Hierarchy:
        return self._parsed(self._document)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        if not self.has("hierarchy/edges"):
            return self._described.over(self.classes)
        edges = self.read("hierarchy/edges")
        if edges.size and (edges.ndim != 2 or edges.shape[1] != 2 or (edges != np.round(edges)).any()):
            raise self.error("hierarchy/edges", "must be e x 2 integers: (parent, child) class indices")
        header = header_alone(self._document)  # which spares reading the edges twice
        whole = self._parsed(header) if header else self._described
        try:
            return whole.like(self.classes, edges)
        except HmlcError as error:
            raise HmlcError(f"{self.name}: {error}") from None

    @cached_property
    def _vocabulary(self) -> Hierarchy:
        """Above the file's own classes, /hierarchy/edges overrules the document."""
        return self._hierarchy.joined(self._described).over(self._described.names)

    def _parsed(self, document: str) -> Hierarchy:
        """A document, with the classes, keys and names that are stored beside it."""
        whole = parse_hierarchy(document, f"{self.name}: /hierarchy/yaml") if document else Hierarchy([])
        whole = whole.over([*whole.names, *self.classes])
        whole = whole.titled(dict(self.read_pairs("class_names/classes", "class_names/names")))
        keys = self.read_pairs("classes", "class_keys")
        other = {name: key for name, key in keys if key not in (name, whole.about(name).code)}
        return whole.with_info({name: replace(whole.about(name), code=key) for name, key in other.items()})
