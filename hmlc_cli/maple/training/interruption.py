from hmlc_cli.interruption import Interrupted  # noqa: F401
