"""Screens that hold up the start of an agent that a loop runs."""

from dataclasses import replace
from pathlib import Path

import pytest

from loopdeck.agents.start_up import StartUpReader, holds_up_after, shared_form
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.providers import registry
from tests.harness import card, fleet_at, turn_ended
from tests.runner.loops import script_standins
from tests.support import eventually

FIXTURES = Path(__file__).parents[1] / "providers/fixtures"


def shared(screen, cwd="/lanes/loop1-w1", change=("", "")):
    snapshot = Snapshot.from_text((FIXTURES / f"{screen}.txt").read_text().replace(*change))
    reader = StartUpReader(registry.get(screen.partition("/")[0]).screen.read)
    if holds_up_after(reading := reader.read(snapshot)):
        reader.take_for_trust(reading)
    dialog = (reading := reader.read(snapshot)).dialog
    assert reading.state is State.TRUST
    return shared_form(Card("trust", "w1", dialog.title, dialog.subject, dialog.options), dialog, cwd)


@pytest.mark.parametrize(
    ("screen", "roles"),
    [
        ("claude/trust-worktree", "no yes"),
        ("claude/trust-add-directory", "choice yes no"),
        ("claude/trust-external-imports", "choice lasting no"),
        ("claude/signin-api-key", "yes no"),
        ("codex/trust", "yes no"),
        ("codex/hooks", "choice lasting choice no"),
        ("codex/upgrade", "lasting choice no"),
        ("pi/trust", "lasting lasting yes lasting no"),
    ],
)
def test_each_clis_dialog_is_a_trust_card_whose_no_leaves_the_provider_out(screen, roles):
    shown = shared(screen).card("it", "t1")
    assert (shown.kind, " ".join(option.role for option in shown.options)) == ("trust", roles)


@pytest.mark.parametrize("screen", ["claude/signin-login-menu", "claude/signin-not-logged-in", "codex/signin"])
def test_a_missing_sign_in_is_no_start_up_dialog(screen):
    read = registry.get(screen.partition("/")[0]).screen.read
    assert holds_up_after(read(Snapshot.from_text((FIXTURES / f"{screen}.txt").read_text()))) is None


def test_a_page_of_the_first_set_up_is_shown_and_left_to_the_pane():
    snapshot = Snapshot.from_text((FIXTURES / "claude/signin-onboarding-security-notes.txt").read_text())
    reader = StartUpReader(registry.get("claude").screen.read)
    reading = reader.read(snapshot)
    assert holds_up_after(reading)
    reader.take_for_trust(reading)
    reading = reader.read(snapshot)
    assert (reading.state, reading.dialog) == (State.TRUST, None) and "Press Enter" in reading.message


def test_two_lanes_share_a_dialog_only_if_nothing_but_their_own_folders_differs():
    first = shared("claude/trust-worktree")
    assert "Opened from <worktree>" in first.text
    wrapped = shared("claude/trust-worktree", "/lanes/loop1-w12", ("/loop1-w1", "/lo\n op1-w12"))
    assert wrapped.wording == first.wording
    for change in (("/src/shop", "/src/shop2"), ("loop1-w1", "loop1-w12"), ("No, exit", "No, quit")):
        assert shared("claude/trust-worktree", change=change).wording != first.wording


def test_trust_in_hooks_that_are_not_named_is_never_given_twice():
    assert (shared("codex/hooks").once, shared("codex/trust").once) == ((0, 1), ())


async def test_an_unknown_menu_before_the_first_turn_is_trust_for_a_lane_alone(repo, monkeypatch):
    script_standins(repo, monkeypatch, {"(start)": "Align the flux?|Warp|Leave"})
    own = AgentSpec("own", "standin", str(repo), prompt="[[permit true]] [[say Hello]]")
    async with fleet_at(repo) as fleet:
        await fleet.start(own)
        await card(fleet, "own")
        lane = await fleet.start(replace(own, name="w1", owner="loop1", shares_start_up=True))
        dialog = await eventually(lambda: lane.dialogs.start_up, lane.capture)
        assert (lane.state, lane.record.turn.number) == (State.TRUST, 0)
        assert [(item.card.agent, item.card.kind) for item in fleet.inbox.items()] == [("own", "permission")]

        with pytest.raises(Refusal, match="stale"):
            await lane.dialogs.answer_start_up("another dialog", 0)
        await lane.dialogs.answer_start_up(dialog.wording, 0)
        item = await card(fleet, "w1")
        assert (item.card.kind, item.card.text) == ("permission", "true")
        await lane.refuse(item, "")
        assert (await turn_ended(fleet, "w1", 1)).reply == "Hello"
