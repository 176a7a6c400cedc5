"""The data file, labels, splits and masks."""
