"""Hierarchical multi-label classification with missing labels."""

import logging

__version__ = "0.1.0"

# Library code reports through logging; the command line attaches the handler that prints.
logging.getLogger(__name__).addHandler(logging.NullHandler())
