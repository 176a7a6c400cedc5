"""What vocabularies with identifiers share: names for their classes, and heirs for the retired ones."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from hmlc_cli.errors import counted, listing
from hmlc_cli.hierarchy.dag import Retired

log = logging.getLogger(__name__)


def unique_names(labels: Mapping[str, str]) -> dict[str, str]:
    """Each key's label, with the key added where several have that label."""
    uses = Counter(labels.values())
    return {key: label if uses[label] == 1 else f"{label} ({key})" for key, label in labels.items()}


def settle_retired(
    retired: Mapping[str, Retired],
    replaced_by: Mapping[str, Sequence[str]],
    live: Collection[str],
    source_name: str,
) -> tuple[dict[str, str], dict[str, Retired]]:
    """The live heir of each retired key that has just one, perhaps through others; and the other keys."""

    def heir(key: str) -> str:
        passed = set()
        while key not in live and key not in passed and len(replaced_by.get(key, ())) == 1:
            passed.add(key)
            key = replaced_by[key][0]
        return key

    heirs = {key: heir(key) for key in retired if heir(key) in live}
    others = {}
    for key, about in retired.items():
        if key not in heirs:
            candidates = map(heir, [*replaced_by.get(heir(key), ()), *about.consider])
            others[key] = Retired(
                about.title, tuple(dict.fromkeys(other for other in candidates if other in live))
            )
    if retired:
        log.info(
            "%s: %s, of which %s now stand for their replacements: %s",
            *(source_name, counted(len(retired), "retired class"), f"{len(heirs):,}", listing(retired, 3)),
        )
    return heirs, others
