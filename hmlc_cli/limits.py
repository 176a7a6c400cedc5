"""The most that an input may hold. Each limit is far above what users bring, and man/overview.md states it."""

HIERARCHY_DEPTH = 200  # classes on one path; the Gene Ontology's longest has under 20
LINE_BYTES = 64 << 20  # of one line of a table, unpacked
NESTING = 200  # of JSON, YAML and XML
PIXELS = 250_000_000  # decoded at once
