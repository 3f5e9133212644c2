"""Git: worktrees, candidates, composing and landing; running checks."""
