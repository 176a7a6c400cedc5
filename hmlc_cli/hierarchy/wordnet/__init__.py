"""Building a hierarchy for class names from WordNet."""
