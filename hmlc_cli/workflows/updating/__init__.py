"""Keeping a data file up with its collection: new rows, new labels and new releases of the vocabulary."""
