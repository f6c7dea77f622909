"""The `qlearn` command."""
