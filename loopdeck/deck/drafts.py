"""What the owner writes for agents: drafts that are not sent yet, the texts sent before, and their own editor."""

from __future__ import annotations

import contextlib
import logging
import uuid
from collections.abc import Callable

from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.services import Services
from loopdeck.model.editor import editor_command, editor_of
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.store.database import StorageError
from loopdeck.store.documents import Document

log = logging.getLogger(__name__)
DRAFT = Document("draft", str)
SENT_TEXT = Document("sent-text", str)
HISTORY_LENGTH = 100


class DeckDrafts:
    def __init__(self, services: Services, agents: DeckAgents) -> None:
        self._services, self._agents, self._db = services, agents, services.db

    def get(self, key: str) -> str:
        return DRAFT.get(self._db, key) or ""

    def keep(self, key: str, text: str) -> None:
        try:
            if text.strip():
                DRAFT.put(self._db, key, text)
            else:
                DRAFT.delete(self._db, key)
        except StorageError as error:
            log.warning("%s", error)

    def history(self) -> list[str]:
        """Oldest first."""
        return list(SENT_TEXT.all(self._db).values())

    def remember(self, text: str) -> None:
        # A full disk must not keep the text from being sent.
        with contextlib.suppress(StorageError), self._db.transaction():
            known = SENT_TEXT.all(self._db)
            kept = [key for key, old in known.items() if old != text][1 - HISTORY_LENGTH :]
            for key in known.keys() - kept:
                SENT_TEXT.delete(self._db, key)
            SENT_TEXT.put(self._db, uuid.uuid4().hex, text)

    async def edit(self, text: str, started: Callable[[str], object]) -> str:
        """What `$VISUAL` or `$EDITOR` makes of the text. `started` is given the name of the editor's pane."""
        env, name = self._services.host.environment(), self._agents.free_name("editor")
        editor = editor_of(env)
        file = self._services.paths.state / f"message-{uuid.uuid4().hex[:8]}.md"
        file.write_text(text, encoding="utf-8")
        await self._agents.shell(name, editor_command(env, str(file)))
        started(name)
        await self._agents.wait(name, (State.EXITED,), None)
        ending = self._services.fleet.view(name)
        await self._services.fleet.close(name)
        edited = file.read_text(encoding="utf-8", errors="replace").removesuffix("\n")
        file.unlink()
        if edited == text.removesuffix("\n") and ending and ending.message != "exit status 0":
            raise Refusal(f"`{editor}` failed ({ending.message}), so the text is as it was. $EDITOR names the editor.")
        return edited
