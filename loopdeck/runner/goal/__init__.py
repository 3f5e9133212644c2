"""Carries out a goal's effects, with the machinery that loops use."""
