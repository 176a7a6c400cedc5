"""Hierarchies and taxonomies in the forms that people have them."""
