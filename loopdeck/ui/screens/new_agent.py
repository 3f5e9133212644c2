"""The form that starts an agent."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Input, Select, Static

from loopdeck.deck.status import StartedAgent
from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Health, Model, Readiness
from loopdeck.model.states import Autonomy
from loopdeck.ui import look
from loopdeck.ui.screens.base import Popup, frame
from loopdeck.ui.screens.editor import MessageEditor, editor_keys
from loopdeck.ui.widgets.fields import autonomy_choice, choice, field, provider_choice
from loopdeck.ui.widgets.text import FittedText

DEFAULT = ("the provider's default", "")
ALL_READY = "*"


class NewAgent(Popup[str]):
    """Ends with the new agent's name."""

    def __init__(self, provider: str, autonomy: Autonomy, labels: dict[str, str]) -> None:
        super().__init__()
        self._prompt = MessageEditor("new agent", placeholder="What should it do? May stay empty.")
        self._agent_name = Input(placeholder="from the prompt", compact=True)
        self._provider = provider_choice(labels, provider)
        rivals = [(look.provider_in_full(name, label), name) for name, label in labels.items()]
        self._rival = choice([("no other agent", ""), *rivals, ("all that are ready", ALL_READY)])
        self._autonomy = autonomy_choice(autonomy)
        self._model, self._effort = choice([DEFAULT]), choice([DEFAULT])
        self._place = choice([("a worktree of its own", "worktree"), ("the repository's checkout", "root")])
        self._status = Static(classes="status")
        self._labels = labels
        self._health: dict[str, Health] = {}
        self._models: list[Model] = []
        self._pick_provider = not provider
        self._starting = False

    def compose(self) -> ComposeResult:
        yield frame(
            "New agent",
            {"enter": "start", "tab": "next field", "esc": "back"},
            self._prompt,
            FittedText(editor_keys, classes="about"),
            field("Name", self._agent_name),
            field("Provider", self._provider),
            field("Compare to", self._rival),
            field("Autonomy", self._autonomy),
            field("Model", self._model),
            field("Effort", self._effort),
            field("Works in", self._place),
            self._status,
        )

    def on_mount(self) -> None:
        self.run_worker(self._check_providers(), exit_on_error=False)

    async def _check_providers(self) -> None:
        self._health = await self.app.deck.providers.health()
        ready = [name for name, health in self._health.items() if health.state is Readiness.READY]
        if self._pick_provider and ready:
            self._provider.value = ready[0]
        self._pick_provider = False
        self._show_health()

    def _show_health(self) -> None:
        health = self._health.get(str(self._provider.value))
        if not self._starting:
            unready = health and health.state is not Readiness.READY
            self._status.update(look.text(health.fix, look.WARN) if health and unready else Content())

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.select is self._provider:
            self._pick_provider &= event.value == next(iter(self._labels))
            self._show_health()
            self._offer(self._model, [])
            self.run_worker(self._list_models(str(event.value)), group="models", exclusive=True, exit_on_error=False)
        elif event.select is self._model:
            self._offer_efforts()

    async def _list_models(self, provider: str) -> None:
        self._models = await self.app.deck.providers.models(provider)
        self._offer(self._model, [model.id for model in self._models])
        self._offer_efforts()

    def _offer_efforts(self) -> None:
        models = [model for model in self._models if model.id == self._model.value] or self._models[:1]
        self._offer(self._effort, [effort for model in models for effort in model.efforts])

    def _offer(self, select: Select[str], values: list[str]) -> None:
        select.set_options([DEFAULT, *((look.line(value), value) for value in values)])

    def on_message_editor_submitted(self) -> None:
        self.on_input_submitted()

    def on_input_submitted(self) -> None:
        if not self._starting:
            self._starting = True
            self._status.update(Content.styled("Starting…", look.MUTED))
            self.app.attempt(self._start())

    async def _start_one(self) -> StartedAgent:
        return await self.app.deck.agents.new(
            self._agent_name.value.strip() or self.app.deck.agents.name_for(self._prompt.text),
            provider="" if self._pick_provider else str(self._provider.value),
            autonomy=Autonomy(str(self._autonomy.value)),
            model=str(self._model.value),
            effort=str(self._effort.value),
            worktree=self._place.value == "worktree",
            prompt=self._prompt.text.strip(),
        )

    async def _start_several(self) -> StartedAgent:
        """Returns the first of them."""
        if self._model.value or self._place.value != "worktree":
            raise Refusal("Agents that are compared each work in a worktree, with their provider's default model.")
        # Checking runs every CLI, which takes seconds.
        if self._pick_provider or (self._rival.value == ALL_READY and not self._health):
            await self._check_providers()
        own, comparisons = str(self._provider.value), self.app.deck.comparisons
        ready = [name for name, health in self._health.items() if health.state is Readiness.READY and name != own]
        rivals = ready if self._rival.value == ALL_READY else [str(self._rival.value)]
        if not rivals:
            raise Refusal(f"No provider but {own} is ready.")
        first, *others = await comparisons.new(
            self._agent_name.value.strip() or comparisons.name_for(self._prompt.text),
            (own, *rivals),
            autonomy=Autonomy(str(self._autonomy.value)),
            effort=str(self._effort.value),
            prompt=self._prompt.text.strip(),
        )
        for other in others:
            self.app.warn(other.warning)
        return first

    async def _start(self) -> None:
        try:
            started = await self._start_several() if self._rival.value else await self._start_one()
        except Refusal as refusal:
            if not self.is_active:
                raise
            self._status.update(look.text(str(refusal), look.BAD))
            return
        finally:
            self._starting = False
        self.app.warn(started.warning)
        self._prompt.take()
        if self.is_active:
            self.dismiss(started.name)
