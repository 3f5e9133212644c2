"""The first run: what each provider needs, then the defaults. All of it can be skipped."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Button, Static

from loopdeck.model.provider import Health, Readiness
from loopdeck.model.states import Autonomy
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, Scroller, frame
from loopdeck.ui.widgets.fields import autonomy_choice, field, provider_choice
from loopdeck.ui.widgets.text import FittedText

NAME_COLS, ROW_COLS = 30, 60
MARKS = {Readiness.READY: ("✓", look.GOOD), Readiness.SIGNIN: ("?", look.WARN), Readiness.UNSUPPORTED: ("✗", look.BAD)}


class WelcomePopup(Popup[dict[str, Health]]):
    """Ends with each provider's health, which the next popup needs."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "next"),
        Binding("r", "check"),
        Binding("s", "sign_in"),
    ]

    def __init__(self, sign_in: Callable[[str], None]) -> None:
        super().__init__()
        self._sign_in = sign_in
        self._found: dict[str, Health] = {}
        self._checking = True
        self._list = FittedText(self._rows)

    def compose(self) -> ComposeResult:
        intro = Static("loopdeck runs the agent CLIs that you have installed, each in a pane.", classes="about")
        hints = {"enter": "next", "s": "sign in", "r": "check again", "esc": "skip"}
        yield frame("Welcome to loopdeck", hints, intro, Scroller(self._list))

    def on_mount(self) -> None:
        self.action_check()

    def action_check(self) -> None:
        self._checking = True
        self._list.fit(self._rows)
        self.app.attempt(self._check())

    async def _check(self) -> None:
        self._found, self._checking = await self.app.deck.providers.health(), False
        self._list.fit(self._rows)

    def _rows(self, width: int) -> Content:
        if self._checking:
            return Content.styled("Checking…", look.MUTED)
        rows, labels, roomy = [], self.app.deck.providers.labels(), width >= ROW_COLS
        for name, health in self._found.items():
            glyph, style = MARKS.get(health.state, ("○", look.MUTED))
            state = look.text(f"{health.state.words:16}{health.version}", style)
            who = look.provider_in_full(name, labels[name] if roomy else name)
            who = who.truncate(NAME_COLS if roomy else NAME_COLS // 3, ellipsis=True, pad=True) + " "
            rows.append(Content.assemble((f"{glyph} ", style), who, state).rstrip())
            rows += [look.hanging(Content("  "), health.fix, width, look.MUTED)] if health.fix else []
        return look.joined(rows, "\n")

    def action_next(self) -> None:
        # The welcome comes unasked, perhaps while the owner still types for their shell.
        if self._found:
            self.if_meant(lambda: self.dismiss(self._found))

    def action_sign_in(self) -> None:
        self.if_meant(self._sign_all_in)

    def _sign_all_in(self) -> None:
        names = [name for name, health in self._found.items() if health.state is Readiness.SIGNIN]
        if not names:
            self.app.warn("No installed provider is waiting for a sign-in.")
            return
        self.dismiss(None)
        for name in names:
            self._sign_in(name)


class DefaultsPopup(Popup[tuple[str, Autonomy]]):
    def __init__(self, ready: dict[str, str], provider: str, autonomy: Autonomy) -> None:
        super().__init__()
        self._provider = provider_choice(ready, provider)
        self._autonomy = autonomy_choice(autonomy)

    def compose(self) -> ComposeResult:
        yield frame(
            "Defaults for new agents",
            {"enter": "choose", "tab": "next field", "esc": "skip"},
            field("Provider", self._provider),
            field("Autonomy", self._autonomy),
            Button("Save and start a first agent", compact=True, variant="primary"),
        )

    def on_mount(self) -> None:
        self.query_one(Button).focus()

    def on_button_pressed(self) -> None:
        self.dismiss((str(self._provider.value), Autonomy(str(self._autonomy.value))))
