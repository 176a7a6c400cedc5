"""Summarising many score results: read them, group them by tag, and lay out a table."""
