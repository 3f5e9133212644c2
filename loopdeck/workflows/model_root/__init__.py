"""A loop that a model runs. loopdeck hosts that root and shows its files, and neither checks nor lands its work."""
