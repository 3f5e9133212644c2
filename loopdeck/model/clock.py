"""Times of day, as people give them."""

import re
from datetime import datetime, timedelta

from loopdeck.model.errors import Refusal


def next_time(text: str, now: datetime) -> datetime:
    """The next time that the local clock shows `text`.

    Both times are naive, so a daylight saving change is harmless.
    """
    found = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text.strip())
    if not found:
        raise Refusal(f"{text!r} is not a time of day. Write it as HH:MM, such as 07:30.")
    today = now.replace(hour=int(found[1]), minute=int(found[2]), second=0, microsecond=0)
    return today if today > now else today + timedelta(days=1)
