"""The running deck: its table of commands, its state, and the stream of changes to that state."""
