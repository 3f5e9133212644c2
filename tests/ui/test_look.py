"""Snapshots of the screen, as text. After a change that is meant: `REWRITE=1 pytest tests/ui/test_look.py`."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from textual.content import Content

from loopdeck.model.agent import AgentSpec, AgentView, Changes
from loopdeck.model.form import FieldKind, Form, FormField, Pick
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.loop import LoopView, TaskView
from loopdeck.model.reading import Option, Role
from loopdeck.model.states import Autonomy, State
from loopdeck.ui import look
from loopdeck.ui.screens.form import FormScreen
from tests.ui.driving import at_the_deck

SNAPSHOTS = Path(__file__).with_name("snapshots")
TASKS = [TaskView(f"SHOP-{n}", title) for n, title in enumerate(("Round totals", "Add coupons", "Show the tax"), 1)]
HELD = TaskView("SHOP-6", "Print a receipt for every order that was paid", "needs SHOP-4")
RUNNING = LoopView("loop2", "running", 3, 2, ready=tuple(TASKS[2:]), hold=(HELD,), landed=tuple(TASKS[:2]))
OPTIONS = (Option("Yes", Role.YES), Option("Yes, and do not ask again", Role.LASTING), Option("No", Role.NO))
ASKING = InboxItem(
    "1", "dialog:w1", Card("permission", "w1", "Bash command", "npm test", OPTIONS, takes_reason=True), 0
)


def agent(name, provider, task, state):
    spec = AgentSpec(name, provider, "", task=task, title="Save the cart")
    return AgentView(
        spec, state, time.time() - 300, None, Autonomy.EDIT, frozenset({"chat"}), changes=Changes(2, 31, 4)
    )


def stage(owner, monkeypatch, loop, agents=(), items=()):
    """The views are all that the screen reads, so these have no clock, process or path in them."""
    deck = owner.deck
    monkeypatch.setattr(deck.loop, "view", lambda: loop)
    monkeypatch.setattr(deck.agents, "views", lambda: list(agents))
    monkeypatch.setattr(deck.agents, "find", {view.spec.name: view for view in agents}.get)
    monkeypatch.setattr(deck.agents, "terminal", lambda name: None)
    monkeypatch.setattr(deck.agents, "resize", lambda *size: None)
    monkeypatch.setattr(deck, "inbox", lambda: list(items))
    owner.app.main.redraw()


async def looks_like(owner, name):
    def shown():
        return "".join(f"{row.rstrip()}\n" for row in owner.text().split("\n"))

    path = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("REWRITE"):
        await owner.pilot.pause(2)
        path.write_text(shown(), encoding="utf-8")
    wanted = path.read_text(encoding="utf-8")
    with suppress(AssertionError):
        await owner.until(lambda: shown() == wanted)
    assert shown() == wanted


@pytest.mark.parametrize("size", [(45, 30), (80, 24), (120, 34)])
async def test_the_deck_from_empty_to_closed(repo, monkeypatch, size):
    async with at_the_deck(repo, size) as owner:
        await looks_like(owner, f"empty-{size[0]}")
        agents = agent("w1", "claude", "SHOP-4", State.PERMISSION), agent("w2", "codex", "SHOP-5", State.LIMITED)
        stage(owner, monkeypatch, RUNNING, agents, [ASKING])
        await looks_like(owner, f"running-{size[0]}")
        stage(owner, monkeypatch, LoopView("loop2", "closed", 3, 0, landed=tuple(TASKS)))
        await looks_like(owner, f"closed-{size[0]}")


async def test_the_focus_shows_without_colour(repo, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with at_the_deck(repo, (80, 24)) as owner:
        stage(owner, monkeypatch, RUNNING, [agent(name, "pi", "SHOP-4", State.IDLE) for name in ("w1", "w2")])
        await owner.see("╔═ Agents")
        await owner.see("○ w2")
        assert [bool(owner.app.screen.get_style_at(3, y).underline) for y in (2, 3)] == [True, False]
        await owner.press("tab")
        await owner.until(lambda: "╔═ Tasks" in owner.text() and "╭─ Agents" in owner.text())


async def test_toasts_hide_no_title_and_a_closed_loop_is_not_overnight(repo, monkeypatch):
    async with at_the_deck(repo, (80, 24)) as owner:
        owner.app.NOTIFICATION_TIMEOUT = 3600
        stage(owner, monkeypatch, replace(RUNNING, overnight=True), [agent("w1", "pi", "SHOP-4", State.IDLE)])
        for _ in range(9):
            owner.app.tell("Something has happened.")
        await owner.until(lambda: owner.text().count("has happened") > 3)
        assert all(title in owner.text() for title in ("overnight", "─ Agents", "─ Tasks", "─ SHOP-4 · w1 · pi"))
        stage(owner, monkeypatch, replace(RUNNING, state="closed", overnight=True))
        await owner.see("✓ ended")
        assert "overnight" not in owner.text()


def test_a_provider_is_coloured_where_it_is_named_but_not_in_a_path_or_a_model():
    words = Content("From claude claude-opus to codex. See codex/loop1, pi.py and the api.")
    marked = look.naming(words, ("claude", "codex", "pi"))
    assert [(span.start, span.end, span.style) for span in marked.spans] == [
        (5, 11, look.PROVIDER_COLOURS["claude"]),
        (27, 32, look.PROVIDER_COLOURS["codex"]),
    ]


async def test_a_form_marks_its_field_its_providers_and_its_ticks(repo):
    routes = FormField("routes", "", "Routes", "codex", kind=FieldKind.MANY, picks=(Pick("codex"), Pick("pi")))
    async with at_the_deck(repo) as owner:
        owner.app.push_screen(FormScreen(Form("Loop", (FormField("aim", "", "Aim", ""), routes)), {}, done="write"))
        await owner.see("[x] codex")
        assert owner.style_of("codex").color.triplet.hex == look.PROVIDER_COLOURS["codex"]
        await owner.press("tab")
        await owner.until(lambda: owner.style_of("Routes").bold and not owner.style_of("Aim").bold)
        await owner.click("[ ] pi")
        await owner.see("[x] pi")


async def test_a_queue_whose_tasks_are_all_in_lanes_does_not_deny_the_loop(repo, monkeypatch):
    async with at_the_deck(repo) as owner:
        await owner.see("No agents yet.")
        assert "Tasks" not in owner.text()
        stage(owner, monkeypatch, LoopView("loop2", "running", 3, 1))
        await owner.see("No task is waiting.")


async def test_on_a_phone_no_key_hint_is_cut_and_help_keeps_its_columns(repo):
    async with at_the_deck(repo, (45, 30)) as owner:
        await owner.press("G")
        await owner.see("─ ctrl+s set it · esc back ─")
        await owner.press("escape", "question_mark")
        await owner.see("│    1-9  Choose a card's option by its")
        await owner.see("│         number")
        await owner.pilot.resize_terminal(160, 48)
        await owner.until(lambda: all(key in owner.text() for key in ("Moving", "Stop the deck and its agents")))
