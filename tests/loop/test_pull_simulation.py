from dataclasses import replace

import pytest

from loopdeck.landing import gates
from loopdeck.landing.state import CheckResult
from loopdeck.loop.pulls import authors, ending, standing
from tests.loop.simulation.pull_world import PullWorld
from tests.loop.simulation.world import simulate


@pytest.mark.parametrize("first", range(0, 150, 50))
def test_every_invariant_holds_in_fifty_seeded_runs_with_pull_requests(first):
    worlds = [simulate(seed, kind=PullWorld) for seed in range(first, first + 50)]
    assert sum(road.says_merged for world in worlds for road in world.roads.values()) > 25


@pytest.mark.parametrize(
    ("module", "rule", "broken", "complaint"),
    [
        (gates, "of_batch", lambda *_: CheckResult(), "an ungated tree is pushed"),
        (standing, "is_green", standing.is_current, "with its check not green"),
        (standing, "open_comments", lambda _: [], "merged past a comment"),
        (authors, "_may_merge", lambda _: True, "merged without leave"),
        (ending, "gate_what_merged", lambda _, pull: replace(pull, owes_gate=False), "not told of an ungated tree"),
    ],
)
def test_the_simulation_catches_a_broken_rule_of_pull_requests(monkeypatch, module, rule, broken, complaint):
    monkeypatch.setattr(module, rule, broken)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(200):
            simulate(seed, kind=PullWorld)


@pytest.mark.parametrize("seed", [3271, 6790])
def test_no_work_is_lost_when_a_proposed_lane_goes_on_and_its_edits_cannot_be_taken(seed):
    simulate(seed, kind=PullWorld)
