"""Evaluation measures, as pure functions on arrays."""
