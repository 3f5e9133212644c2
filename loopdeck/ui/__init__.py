"""Textual screens and widgets: they draw the deck's state and send it commands."""
