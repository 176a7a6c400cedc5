"""Running a job: under torchrun, as a dry run, or to check a node."""
