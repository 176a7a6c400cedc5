"""The most that an input may hold. Each is far above what users bring, and man/overview.md states it."""

HIERARCHY_DEPTH = 200  # classes on one path; the Gene Ontology's longest has under 20
LINE_BYTES = 64 << 20  # of one line of a table, unpacked
HIERARCHY_BYTES = 64 << 20  # of its file, unpacked
YAML_REPEATS = 1_000_000  # values that aliases may stand for
NESTING = 500  # of JSON, YAML and XML; a level of a hierarchy may take two
PIXELS = 250_000_000  # decoded at once
