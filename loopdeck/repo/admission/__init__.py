"""Looks at what a worktree holds before anything runs it, and decides what goes into the candidate."""
