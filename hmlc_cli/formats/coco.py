"""Moved to `hmlc_cli.reading.sides`."""


def name_detections(scores, labels):
    return scores
