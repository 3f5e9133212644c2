"""The parts of the main screen. `ui/main_screen.py` puts them together."""
