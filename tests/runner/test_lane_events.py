from types import SimpleNamespace

import pytest

from loopdeck.agents.outbox import FIRST_PROMPT
from loopdeck.background import Tasks
from loopdeck.loop import events as ev
from loopdeck.model.agent import AgentSpec, DeliveryFailed, StateChanged
from loopdeck.model.states import State
from loopdeck.runner.lane_events import LaneEventSource
from tests.harness import card, fleet_at
from tests.support import eventually


@pytest.mark.parametrize(
    ("key", "heard"), [(FIRST_PROMPT, [ev.Undelivered]), ("e12", [ev.Undelivered]), ("", []), ("mail:3", [])]
)
def test_a_lane_is_not_replaced_over_a_message_of_the_owners_or_of_another_agent(key, heard):
    events = []
    lanes = SimpleNamespace(fleet=None, lane=lambda agent: agent, agent=lambda lane: lane)
    LaneEventSource(lanes, events.append, Tasks(), lambda: False).hear(DeliveryFailed("w1", key, "It was not typed."))
    assert list(map(type, events)) == heard


async def test_a_permission_at_night_is_told_with_its_response_though_the_transcript_lags(repo):
    async with fleet_at(repo) as fleet:
        agent = await fleet.start(AgentSpec("w1", "standin", str(repo), prompt="[[permit touch made]]"))
        await card(fleet, "w1")
        lanes, events = SimpleNamespace(fleet=fleet, lane=lambda name: name, agent=lambda lane: lane), []
        LaneEventSource(lanes, events.append, Tasks(), lambda: True).hear(StateChanged("w1", State.PERMISSION))
        agent.feed.response_count += 1
        [asked] = await eventually(lambda: [event for event in events if event.state is State.PERMISSION])
        assert (asked.message, asked.responses) == ("touch made", agent.feed.response_count)
