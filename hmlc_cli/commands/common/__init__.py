"""What every subcommand shares: the entry point, options, streams and messages."""
