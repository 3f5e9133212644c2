"""Comments that collect for an agent, and go to it as one message."""

from __future__ import annotations

from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.drafts import DeckDrafts
from loopdeck.deck.services import Services
from loopdeck.deck.table import command
from loopdeck.model.agent import AgentEvent, Closed
from loopdeck.model.comments import HeldComment, as_message
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import plural
from loopdeck.model.frozen import frozen
from loopdeck.store.documents import Document


@frozen
class HeldComments:
    comments: tuple[HeldComment, ...]


HELD = Document("held-comments", HeldComments)


class DeckComments:
    def __init__(self, services: Services, agents: DeckAgents, drafts: DeckDrafts) -> None:
        self._db, self._agents, self._drafts = services.db, agents, drafts
        services.fleet.subscribe(self._on_event)
        agents.on_rename(self._rename)
        agents.worktrees.removed.add(self._retire)

    def _key(self, name: str) -> str:
        """Comments belong to the worktree where there is one, so they outlast the agent's pane."""
        spec = self._agents.view(name).spec
        return spec.cwd if spec.branch else name

    @command("comments.list")
    def held(self, name: str) -> tuple[HeldComment, ...]:
        found = HELD.get(self._db, self._key(name))
        return found.comments if found else ()

    @command("comments.change")
    def change(self, name: str, old: HeldComment | None = None, new: HeldComment | None = None) -> int:
        """Add `new`, remove `old`, or put one in the other's place. Returns how many there are then."""
        if not self._agents.view(name).spec.provider:
            raise Refusal(f"{name} is a shell pane, so nobody would read a comment.")
        if new and not new.words.strip():
            raise Refusal("A comment needs words.")
        comments = [each for each in self.held(name) if each not in (old, new)] + ([new] if new else [])
        comments.sort(key=lambda each: (each.path, each.new or each.old))
        if comments:
            HELD.put(self._db, self._key(name), HeldComments(tuple(comments)))
        else:
            HELD.delete(self._db, self._key(name))
        return len(comments)

    @command("comments.send")
    def send(self, name: str, closing: str = "") -> str:
        """Returns what becomes of them, in words for the owner."""
        if not (comments := self.held(name)):
            raise Refusal(f"No comments wait for {name}.")
        with self._db.transaction():
            self._agents.send(name, as_message(comments, closing))
            HELD.delete(self._db, self._key(name))
        return f"{name} gets {plural(len(comments), 'comment')} in one message, as soon as it can be typed."

    @command("comments.drop")
    def drop(self, name: str) -> None:
        self._retire(self._key(name))

    def _on_event(self, event: AgentEvent) -> None:
        if isinstance(event, Closed):
            self._retire(event.name)

    def _rename(self, name: str, new_name: str) -> None:
        if found := HELD.get(self._db, name):
            with self._db.transaction():
                HELD.put(self._db, new_name, found)
                HELD.delete(self._db, name)

    def _retire(self, key: str) -> None:
        """The words stay in the history of the message editor."""
        if found := HELD.get(self._db, key):
            self._drafts.remember(as_message(found.comments))
            HELD.delete(self._db, key)
