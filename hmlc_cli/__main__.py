"""`python -m hmlc_cli` is `hmlc`."""

from hmlc_cli.commands.common.app import main

main()
