"""ML-MG on a data file: priors, the search for settings, and saved models."""
