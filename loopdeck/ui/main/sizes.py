"""The sizes of terminal at which the main screen changes its layout."""

TALL_ROWS = 34
WIDE_COLS = 120
PHONE_COLS = 60
