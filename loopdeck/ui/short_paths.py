"""Shows the files that an agent asks to edit by their paths within its own folder."""

from __future__ import annotations

import re
from dataclasses import replace

from loopdeck.model.inbox import Card


def shortened(card: Card, folder: str) -> Card:
    """For display only. A command stays as it is, since a relative path in it could mean another file."""
    if card.kind != "permission" or not card.diff or not folder.strip("/"):
        return card
    # Only a plain path: one with `..` may lead out of the folder, and one that began with `~` or `/` would seem to.
    inside = rf"{re.escape(folder.rstrip('/'))}/(?![/~])(?![^\n]*\.\.)(?=\S)"
    text = re.sub(rf"(?m)(^|, ){inside}", r"\1", card.text)

    def header(found: re.Match[str]) -> str:
        return re.sub(rf"(?m)^(--- |\+\+\+ ){inside}", r"\1", found[0])

    return replace(card, text=text, diff=re.sub(r"(?m)^--- .*\n\+\+\+ .*\n(?=@@)", header, card.diff))
