"""Turns "may write here, may reach that" into a command line, on Linux and macOS."""
