"""Supervised models that train on known cells only, and the ensemble that ML-MG uses as its prior."""
