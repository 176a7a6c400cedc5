"""Grading any predictions against any truth: align the two, measure, and lay out the result."""
