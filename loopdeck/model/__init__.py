"""The plain values that the parts exchange."""
