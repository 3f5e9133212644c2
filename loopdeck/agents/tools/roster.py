"""Who can call the tools: the deck's own agents and outside guests, and the loop or goal that runs each."""

from __future__ import annotations

from collections.abc import Mapping

from loopdeck.agents.access import GUEST
from loopdeck.agents.agent import Agent
from loopdeck.agents.fleet import Fleet
from loopdeck.agents.tools.wording import Named
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.tools import Supervisor


@frozen
class Roster:
    fleet: Fleet
    supervisors: Mapping[str, Supervisor]

    def names(self) -> list[str]:
        return [pane.name for pane in self.fleet.panes() if isinstance(pane, Agent)] + self.fleet.access.guests()

    def hosted(self, name: str) -> Agent | None:
        """The agent with this name, or None for a guest. Raises `Refusal` for an unknown name."""
        if name not in self.names():
            raise Refusal(f"No agent is named {name!r}. There are: {', '.join(self.names()) or 'none'}.")
        return None if name.startswith(GUEST) else self.fleet.get(name)

    def supervisor(self, name: str) -> Supervisor | None:
        view = self.fleet.view(name)
        return self.supervisors.get(view.spec.owner) if view else None

    def label(self, name: str) -> str:
        agent = self.hosted(name)
        return agent.provider.label if agent else "not hosted by this deck"

    def named(self, name: str) -> Named:
        agent = self.hosted(name)
        if agent is None:
            # A guest's client adds its own prefix to tool names, and loopdeck does not know which.
            return lambda tool: f"loopdeck's {tool}"
        return agent.provider.tool_name if agent.record.tools and agent.provider.tool_name else lambda tool: ""
