"""The exception whose message is shown to the user."""


class Refusal(Exception):
    """Something cannot be done. The message names the cause and the fix, and is shown as it is, with no traceback."""
