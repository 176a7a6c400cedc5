"""The class hierarchy: the DAG, its YAML, its builders and projection onto it."""
