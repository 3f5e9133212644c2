"""How the owner is asked to accept what an issue holds: all commands at once, and each doubtful text by itself."""

from __future__ import annotations

from collections.abc import Sequence

from loopdeck.model.frozen import frozen
from loopdeck.model.task import TaskOffer

HOW_TO_ACCEPT = "Accept it in the deck's inbox, or with `loopdeck board --accept`."


@frozen
class OfferGroup:
    name: str
    title: str
    text: str
    note: str
    offers: tuple[TaskOffer, ...]


def grouped(offers: Sequence[TaskOffer]) -> list[OfferGroup]:
    groups = []
    if plain := tuple(offer for offer in offers if not offer.text):
        lines = "\n".join(f"{offer.task}: {command}" for offer in plain for command in offer.commands)
        note = "loopdeck runs them as checks, and lanes may run them unasked. Their tasks wait until you accept them."
        groups.append(OfferGroup("commands", "Run these commands from issues?", lines, note, plain))
    for offer in (offer for offer in offers if offer.text):
        # The commands come first, where a long text cannot push them out of sight.
        text = "\n\n".join([*(f"It has loopdeck run: {command}" for command in offer.commands), offer.text])
        note = f"It waits because {offer.reason}. A lane takes every word of it as your instruction."
        groups.append(OfferGroup(offer.task, f"Give the text of {offer.task} to a lane?", text, note, (offer,)))
    return groups


def waiting(offers: Sequence[TaskOffer]) -> str:
    """A sentence for the owner; empty if nothing waits."""
    names = ", ".join(offer.task for offer in offers[:10]) + (" and more" if len(offers) > 10 else "")
    return f"A command or a stranger's text holds back {names}. {HOW_TO_ACCEPT}" if offers else ""
