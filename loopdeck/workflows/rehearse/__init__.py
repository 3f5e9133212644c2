"""Tries what a night needs, with no model turn, on the code that the loop itself uses."""
