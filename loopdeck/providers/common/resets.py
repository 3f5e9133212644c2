"""Parses the time at which a usage limit ends from a CLI's message."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_UNITS_S = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_JUST_PAST_S = 15 * 60
"""A reset time this recently past means that the limit is over, not that it lasts until tomorrow."""

_CUE = re.compile(r"\b(?:resets?|try again|retry|continuing automatically|available again)\b")
_AMOUNT = r"(\d{1,7}(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)(?![a-z])"
_WAIT = re.compile(rf" (?:in|after) (?:about |~)?((?:{_AMOUNT}(?:,? (?:and )?)?)+)")
_CLOCK = re.compile(r"\b(\d{1,2})(?::(\d\d))?(?::\d\d)? ?([ap])\.?m\b|\b(\d{1,2}):(\d\d)\b")
_MONTH = "(" + "|".join(_MONTHS) + r")[a-z]*\.?"
_MONTH_DAY = re.compile(rf"\b{_MONTH} (\d{{1,2}})(?:st|nd|rd|th)?\b(?:,? (\d{{4}}))?")
_DAY_MONTH = re.compile(rf"\b(\d{{1,2}})(?:st|nd|rd|th)? {_MONTH}(?:,? (\d{{4}}))?")
_WEEKDAY = re.compile(r"\b(" + "|".join(_WEEKDAYS) + r")(?:s|nes|rs|ur)?(?:day)?\b")
_ZONE = re.compile(r"\(([A-Za-z][\w+\-/ ]*)\)|\b(UTC|GMT)\b")


def reset_time(message: str, now: float) -> float | None:
    """Reads `resets 10:51am (Europe/Paris)`, `try again at Jan 3rd, 2027 9:05 PM`, `Resets in 2h5m` and their like.

    `now` is when the message appeared. A time with no zone is local, as the CLI that printed it runs on this machine.
    """
    text = " ".join(message.split())
    for cue in _CUE.finditer(text.lower()):
        rest = text[cue.end() : cue.end() + 80]
        if wait := _WAIT.match(rest.lower()):
            return now + sum(float(amount) * _UNITS_S[unit[0]] for amount, unit in re.findall(_AMOUNT, wait[1]))
        if (instant := _on_the_clock(rest, now)) is not None:
            return instant
    return None


def _on_the_clock(text: str, now: float) -> float | None:
    zone = _zone(text)
    text = text.lower()
    clock = _CLOCK.search(text)
    today = datetime.fromtimestamp(now, zone).date()
    dates = list(_dates(_CLOCK.sub("", text), today))
    if clock is None and not dates:
        return None
    hour, minute = (0, 0) if clock is None else _hour_and_minute(clock)
    if hour > 23 or minute > 59:
        return None

    def instants(day: date) -> list[float]:
        # When daylight saving ends, one time of day occurs twice.
        return [datetime(day.year, day.month, day.day, hour, minute, tzinfo=zone, fold=n).timestamp() for n in (0, 1)]

    if dates:
        return min((max(instants(day)) for day in dates), key=lambda instant: abs(instant - now))
    days = [today + timedelta(days=ahead) for ahead in range(-1, 8)]
    if "tomorrow" in text:
        days = days[2:]
    elif weekday := _WEEKDAY.search(text):
        days = [day for day in days if day.weekday() == _WEEKDAYS.index(weekday[1])]
    # Take the later of a repeated time, since waking an hour late is better than hitting the limit again.
    return next(instant for day in days if (instant := max(instants(day))) > now - _JUST_PAST_S)


def _hour_and_minute(clock: re.Match[str]) -> tuple[int, int]:
    if clock[3] is None:
        return int(clock[4]), int(clock[5])
    hour = int(clock[1])
    return hour if hour > 12 else hour % 12 + (12 if clock[3] == "p" else 0), int(clock[2] or 0)


def _dates(text: str, today: date) -> Iterator[date]:
    """The dates that the text can mean: without a year, one for last year, this year and next year."""
    if found := _MONTH_DAY.search(text):
        month, day, year = found.groups()
    elif found := _DAY_MONTH.search(text):
        day, month, year = found.groups()
    else:
        return
    for candidate in range(today.year - 1, today.year + 2):
        if year is None or int(year) == candidate:
            try:
                yield date(candidate, _MONTHS.index(month) + 1, int(day))
            except ValueError:
                continue


def _zone(text: str) -> tzinfo | None:
    for found in _ZONE.finditer(text):
        try:
            # Remove spaces, which come from the terminal wrapping the zone's name.
            return ZoneInfo((found[1] or found[2]).replace(" ", ""))
        except (ZoneInfoNotFoundError, ValueError, OSError):
            continue
    return None
