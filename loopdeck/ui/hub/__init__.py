"""The screen of `loopdeck hub`."""
