from types import SimpleNamespace

import pytest

from loopdeck.agents.outbox import FIRST_PROMPT
from loopdeck.loop import events as ev
from loopdeck.model.agent import DeliveryFailed
from loopdeck.runner.lane_events import LaneEventSource


@pytest.mark.parametrize(
    ("key", "heard"), [(FIRST_PROMPT, [ev.Undelivered]), ("e12", [ev.Undelivered]), ("", []), ("mail:3", [])]
)
def test_a_lane_is_not_replaced_over_a_message_of_the_owners_or_of_another_agent(key, heard):
    events = []
    lanes = SimpleNamespace(fleet=None, lane=lambda agent: agent, agent=lambda lane: lane)
    LaneEventSource(lanes, events.append).hear(DeliveryFailed("w1", key, "It was not typed."))
    assert list(map(type, events)) == heard
