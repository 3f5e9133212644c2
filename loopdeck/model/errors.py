"""The one exception that is meant for people."""


class Refusal(Exception):
    """Something cannot be done. The message names the cause and the fix, and is shown as it is, with no traceback."""
