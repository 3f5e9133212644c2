"""A sample repository, and scripted stand-in agents as one more provider."""
