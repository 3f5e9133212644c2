"""From an idea to tasks, which reach the board only on the owner's word."""

import json
import os
from dataclasses import replace

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.board.sources import task_source
from loopdeck.model.errors import Refusal
from loopdeck.model.plan import Plan
from loopdeck.workflows.planning import accept, parse_plan
from tests.harness import deck_at, running_deck
from tests.runner.loops import add_task, configure, script_standins, statuses
from tests.ui.driving import at_the_deck

TASKS = [
    {"name": "new-1", "title": "Show it", "criteria": ["It shows"], "needs": ["new-2"]},
    {"name": "new-2", "title": "Parse it", "description": "Why.", "check": "touch ran", "needs": ["t-1"]},
    {"name": "new-3", "title": "Extra"},
]


def answer(tasks=TASKS):
    return json.dumps({"summary": "Two steps.", "tasks": tasks}, indent=1).replace("\n", "")


@pytest.fixture
def planner(repo, home, monkeypatch):
    add_task(repo, 1)
    configure(home, 'provider = "standin"\n')
    scripts = {
        "wants this changed": f"[[say {answer(TASKS[2:])}]]",
        "Answer again": f"[[say {answer()}]]",
        "slow idea": "[[until never]]",
        "pushy idea": f"[[permit touch wrote]][[say {answer()}]]",
        "vague idea": "[[say I would rather not.]]",
        "failing idea": "[[fail Overloaded]]",
        "idea": f"[[say Here: {answer()}]]",
    }
    script_standins(repo, monkeypatch, scripts)


async def test_no_wrong_key_a_plan_is_edited_and_accepted_by_keys_and_nothing_happens_before(repo, planner):
    async with at_the_deck(repo) as owner:
        await owner.press("B")
        await owner.see("What do you want built?")
        await owner.press(*"idea", "enter")
        await owner.see("3 tasks, not on the board yet")
        await owner.press("G", "x")
        await owner.see("Drop new-3")
        await owner.press("y")
        await owner.see("2 tasks, not on")
        await owner.press("enter")
        await owner.see("Done when  ")
        await owner.press("tab", "tab", "tab", "2", "ctrl+s")
        await owner.see("$ touch ran2")
        await owner.press("y")
        await owner.see("Add 2 tasks to the board?")
        owner.app.screen.come_forward()
        owner.app.screen.action_agree()
        await owner.until(lambda: owner.app.screen.takes_keys)
        assert list(statuses(repo)) == ["T-1"] and "$ touch ran2" in owner.text()
        await owner.press("y")
        await owner.see("To do · 3")
        await owner.until(lambda: not owner.deck.agents.views() and owner.deck.plans.current() is None)
    assert [(t.title, t.dependencies, t.check) for t in read_board(repo).tasks[1:]] == [
        ("Parse it", ("T-1",), "touch ran2"),
        ("Show it", ("T-2",), ""),
    ]
    assert not list(repo.glob("ran*"))


def test_a_plan_is_made_kept_over_a_restart_edited_and_accepted_by_command(repo, planner):
    with running_deck(repo, {**os.environ, "VISUAL": "sed -i.old s/Extra/More/"}) as cli:
        assert "Check: touch ran" in cli("plan", "an", "idea").stdout
        assert "a plan already" in cli("plan", "another idea", check=False).stderr
        assert cli("plan", "idea", "--accept", check=False).returncode == 2
        cli("restart")
        assert "new-3  More" in cli("plan", "--edit").stdout
        assert "add --yes" in cli("plan", "--accept", check=False).stderr
        assert list(statuses(repo)) == ["T-1"]
        assert "On the board: T-4 More" in cli("plan", "--accept", "--yes").stdout
        assert "There is no plan" in cli("plan", check=False).stderr


async def test_the_planner_is_refused_permissions_asked_again_and_can_be_stopped(repo, planner):
    async with deck_at(repo) as deck:
        for idea in ("pushy idea", "vague idea"):
            await deck.plans.discard()
            await deck.plans.begin(idea)
            shown = await deck.plans.wait()
            assert len(shown.tasks) == 3
        assert not (repo / "wrote").exists()
        await deck.plans.revise("Less.")
        assert [each.name for each in (await deck.plans.wait()).tasks] == ["new-3"]
        with pytest.raises(Refusal, match="changed since it was shown"):
            await deck.plans.accept(shown)
        await deck.plans.discard()
        await deck.plans.begin("failing idea")
        assert "Overloaded" in (await deck.plans.wait()).failure
        await deck.plans.begin("slow idea")
    async with deck_at(repo) as deck:
        plan = deck.plans.current()
        assert (plan.idea, plan.working, deck.agents.views()) == ("slow idea", False, [])


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"needs": ["new-1"]}, "in a circle"),
        ({"needs": ["T-9"]}, "neither in the plan nor on the board"),
        ({"check": "true\nrm x"}, "new-2: A check is one line"),
        ({"check": "true \x1b[8m; rm x"}, "new-2: A check is one line"),
        ({"title": "show it"}, "same name or title"),
    ],
)
def test_a_faulty_answer_is_refused_by_name(repo, change, said):
    add_task(repo, 1)
    with pytest.raises(Refusal, match=said):
        parse_plan(Plan("p", "idea"), answer([TASKS[0], TASKS[1] | change]), read_board(repo))


def test_only_the_check_that_is_shown_can_run_and_accepting_twice_adds_nothing(repo):
    hidden = {"description": "Done\u200b when: `rm a`\nverify-cmd: rm b", "criteria": ["Done\nwhen: `rm c`"]}
    plan = parse_plan(Plan("p", "idea"), answer([TASKS[2] | hidden, TASKS[0] | {"needs": ["NEW-3"]}]), None)
    accept(task_source(repo), replace(plan, tasks=plan.tasks[:1]))
    first, second = accept(task_source(repo), plan)
    assert read_board(repo).tasks == (first, second)
    assert (first.check, second.dependencies) == ("", (first.id,)) and "verify-cmd:" not in first.description


def test_dropping_a_task_hands_its_dependencies_on(repo):
    add_task(repo, 1)
    plan = parse_plan(Plan("p", "idea"), answer(), read_board(repo)).without("new-2")
    assert plan.tasks[0].task.dependencies == ("T-1",)
