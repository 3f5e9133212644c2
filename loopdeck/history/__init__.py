"""Reads what a run has stored and retells it for people. Nothing here changes a run."""
