"""Step 3: where a table's rows start, its layout, and each column's role, by the rules of man/formats.md."""
