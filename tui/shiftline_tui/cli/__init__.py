"""The `shiftline` command and its subcommands."""
