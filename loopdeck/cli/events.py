"""`loopdeck events`, and following the deck's changes for the commands that wait."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from loopdeck.cli.client import AppAway, NoDeck, here, replies
from loopdeck.model.changes import Topic
from loopdeck.store.paths import DeckPaths

Change = dict[str, Any]
RESTART_PATIENCE_S = 180
RECONNECT_S = 0.2
QUIET = "quiet"
"""The topic of what `follow` gives when the deck has had nothing to say for a while."""


class DeckStopped(NoDeck):
    """It has stopped for good, as opposed to restarting."""


def follow(
    paths: DeckPaths, topics: Sequence[Topic], *, loop: str = "", after: int | None = None, quiet_s: float | None = None
) -> Iterator[Change]:
    """The deck's changes, also across restarts of its app, after each of which they begin again with `deck`.

    No line of the log is lost or given twice.
    """
    answered, lost_at = False, None
    while True:
        try:
            for change in replies(paths, "events", {"topics": topics, "loop": loop, "after": after}, quiet_s):
                answered, lost_at = True, None
                if change and change["topic"] == Topic.LOG:
                    after = change["value"]["seq"]
                elif change and change["topic"] == Topic.READY:
                    after = change["value"]
                yield change or {"topic": QUIET, "key": "", "value": None}
        except NoDeck as error:
            expected_back = answered or isinstance(error, AppAway)
            if not expected_back or (lost_at and time.monotonic() - lost_at > RESTART_PATIENCE_S):
                raise
        lost_at = lost_at or time.monotonic()
        pause_for_restart(paths)
        if quiet_s is not None:
            yield {"topic": QUIET, "key": "", "value": None}


def require_stream(paths: DeckPaths) -> None:
    """Call it before starting what will be followed, so that a deck which is too old refuses in time."""
    next(follow(paths, []))


def pause_for_restart(paths: DeckPaths) -> None:
    """Give the keeper a moment to start the next app. Raises `DeckStopped` if there is no keeper any more."""
    from loopdeck.terminal.keeper import lock  # Most commands never get here, and start faster without it.

    if lock.holder(str(paths.lock)) is None:
        raise DeckStopped("The deck has stopped. `loopdeck start` starts it again.")
    time.sleep(RECONNECT_S)


@click.command()
@click.option(
    "--only",
    "topics",
    type=click.Choice([topic.value for topic in Topic if topic not in (Topic.DECK, Topic.READY)], case_sensitive=False),
    multiple=True,
    help="Print this topic and no others. May be given several times.",
)
def events(topics: tuple[str, ...]) -> None:
    """Print the deck's state and then each change, as one JSON object a line, until interrupted.

    It goes on when the app restarts, and exits 1 when the deck stops.

    \b
    Examples:
      loopdeck events
      loopdeck events --only inbox | jq -r '.value.text // empty'
    """
    try:
        for change in follow(here(), [Topic(topic) for topic in topics or Topic]):
            click.echo(json.dumps(change))
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain when it flushes at the exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
