"""The parts of the main screen. Each draws the values that it is given."""
