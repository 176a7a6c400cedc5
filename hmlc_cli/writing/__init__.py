"""Writing a data file's matrices for other programs and for people."""
