"""Anything may happen to a goal, in any order. A failure names its seed."""

import contextlib
import random
from dataclasses import replace

import pytest

from loopdeck.landing.values import Rejection
from loopdeck.loop import dialogs
from loopdeck.loop import effects as fx
from loopdeck.loop import events as ev
from loopdeck.loop.goal.cards import cards, diffs
from loopdeck.loop.goal.rules import step
from loopdeck.loop.goal.state import GoalLocation, Proposed, ReopenGoal, TokensRead
from loopdeck.loop.goal.view import view, work_status
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.model.tools import CriteriaProposal, ProposedCriterion
from tests.loop.goal.driver import CAPS, IN_GIT, Driver

PROPOSALS = (
    CriteriaProposal((ProposedCriterion("A", "a"), ProposedCriterion("Manual"))),
    CriteriaProposal((ProposedCriterion("A", "a"),), worktree=False),
    CriteriaProposal(obstacle="too_risky", reason="It is."),
)


class Chaos(Driver):
    def feed(self, event):
        self.goal, self.queue, effects = step(self.goal, self.queue, event)
        self.held += effects
        for effect in effects:
            assert not isinstance(effect, fx.RunCheck) or effect.commands[0] in self.goal.accepted
            if isinstance(effect, fx.MoveTarget):
                assert set(self.goal.commands) <= set(effect.commit.split()) and not self.goal.unsigned

    def happen(self, dice):
        shown, lanes = cards(self.goal), list(self.goal.loop.lanes)
        roll = dice.random()
        if self.held and roll < 0.6:
            effect = self.held.pop(dice.randrange(len(self.held)))
            self.merged_tree = dice.choice([None, None, "x", "a b theirs"])
            self.rejected = dice.choice([(), (), (), (Rejection("goal1", dice.choice(["hook", "conflict"]), "f"),)])
            self.feed(ev.Failed(self.now, effect.id, "No.") if roll < 0.08 else self.result(effect))
        elif shown and roll < 0.75:
            key = dice.choice(list(shown))
            self.feed(ev.Answered(self.now, key, dice.choice([0] * 12 + [1, 2, 3]), dice.choice(["", "", "$ a"])))
        elif lanes and roll < 0.92:
            self.tree, self.turn = dice.choice(["a b", "a b", "a", "b", "base"]), self.turn + 1
            kind, *fields = dice.choice(
                [
                    *[(ev.TurnEnded, self.turn)] * 3,
                    (ev.DoneClaimed,),
                    (ev.Asked, "Which?", "This."),
                    (ev.Found, "A bug"),
                    (ev.LaneClosed,),
                    (ev.Undelivered, "It was not typed."),
                    (ev.Asked, "May I?", "Yes.", True),
                    *[(ev.LaneSeen, dice.choice(list(State)))] * 2,
                    (Proposed, dice.choice(PROPOSALS)),
                ]
            )
            self.feed(kind(self.now, lanes[0], *fields))
        elif roll < 0.97:
            self.wait(dice.choice([6, 6, 700]))
        else:
            night = ev.Overnight(self.now, dice.random() < 0.7)
            self.feed(
                dice.choice([ev.Restarted(self.now), ReopenGoal(self.now), TokensRead(self.now, self.turn * 40), night])
            )


@pytest.mark.parametrize("seed", [*range(12), 61, 376])
def test_a_goal_never_merges_what_fails_and_never_stalls_unseen(seed):
    dice = random.Random(seed)
    checks, place = dice.choice([(), ("a", "b")]), dice.choice([IN_GIT, IN_GIT, IN_GIT, GoalLocation("/plain")])
    chaos = Chaos(*checks, yes=dice.random() < 0.5, place=place, caps=replace(CAPS, turns=8))
    for _ in range(250):
        with contextlib.suppress(Refusal):
            chaos.happen(dice)
        goal = chaos.goal
        assert set(diffs(goal)) <= set(cards(goal))
        assert len(goal.loop.lanes) <= 1 and work_status(goal, next(iter(goal.loop.lanes), "")).why
        asks = cards(goal) or any(map(dialogs.is_open, goal.loop.lanes.values()))
        assert goal.closed or goal.held or asks or goal.loop.jobs or goal.loop.wake_at, view(goal)
        if goal.closed:
            break
