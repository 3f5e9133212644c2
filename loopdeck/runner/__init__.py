"""Carries out the loop's effects and feeds it events."""
