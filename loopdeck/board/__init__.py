"""The tasks: where they come from, and which of them a loop takes."""
