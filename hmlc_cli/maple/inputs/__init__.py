"""From rows to batches: pixels, token numbers, or the cached output of frozen blocks."""
