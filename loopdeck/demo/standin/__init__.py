"""A scripted stand-in for an agent CLI, in a real PTY. No model is involved: its prompt tells it what to do."""
