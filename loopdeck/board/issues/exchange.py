"""The one thread that talks to the forge for a board, so that a caller can stop waiting for it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

from loopdeck.forge.errors import ForgeUnavailable
from loopdeck.model.errors import Refusal

log = logging.getLogger(__name__)


class Exchange:
    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._state = threading.Condition()
        self._asked = self._done = 0
        self._is_running, self._busy_since = False, 0.0
        self.trouble: Refusal | None = None
        """Why the last round failed."""
        self.ended_at = 0.0

    @property
    def retry_at(self) -> float:
        return self.trouble.retry_at if isinstance(self.trouble, ForgeUnavailable) else 0

    def ask(self, patience_s: float | None) -> bool:
        """Have a round start after now. Returns whether it has ended, which with None is waited for.

        Patience counts from when the thread became busy, so a forge that hangs holds up only the first caller.
        """
        with self._state:
            self._asked = wanted = self._asked + 1
            if not self._is_running:
                self._is_running, self._busy_since = True, time.monotonic()
                threading.Thread(target=self._run, name="issues", daemon=True).start()
            left_s = None if patience_s is None else self._busy_since + patience_s - time.monotonic()
            return self._state.wait_for(lambda: self._done >= wanted, left_s)

    def _run(self) -> None:
        while True:
            with self._state:
                if (serving := self._asked) == self._done:
                    self._is_running = False
                    return
            trouble = None
            try:
                self._work()
            except Refusal as refusal:
                trouble = refusal
            except Exception as error:
                log.exception("the exchange with the forge failed")
                trouble = Refusal(f"The forge gave an answer that loopdeck cannot read: {error!r}.")
            with self._state:
                self.trouble, self._done, self.ended_at = trouble, serving, time.time()
                self._state.notify_all()
