import json
import os
import threading
from dataclasses import replace

import pytest
from click.testing import CliRunner

from loopdeck.atomic import write_atomic
from loopdeck.board.backlog import edit_task, read_board
from loopdeck.board.stages import TaskStage
from loopdeck.cli.main import loopdeck
from loopdeck.formats.charter import read_charter
from loopdeck.formats.closeout import read_closeout, render_closeout
from loopdeck.formats.layout import newest_charter, newest_closeout
from loopdeck.model.agent import AGENT_MARK
from loopdeck.model.runfiles import Closeout
from loopdeck.ui.screens.morning import MorningPage
from loopdeck.workflows.prepare import build_form, finish, take_survey
from tests import support
from tests.harness import paths_at
from tests.runner.loops import add_task, configure, run_through, statuses, write_charter
from tests.support import commit
from tests.ui.driving import at_the_deck
from tests.workflows.model_root.roots import close_out


@pytest.fixture
def cli(repo, monkeypatch):
    monkeypatch.chdir(repo)

    def run(*args, status=0):
        result = CliRunner().invoke(loopdeck, args, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def night(repo):
    for number, stage in ((1, TaskStage.DONE), (2, TaskStage.DONE), (4, TaskStage.PARKED)):
        add_task(repo, number, criteria=["It works"])
        edit_task(repo, f"T-{number}", status=stage, check=[1])
    close_out(repo)


def task(repo, number):
    return read_board(repo).find(f"T-{number}")


def test_what_is_settled_on_the_closeout_moves_the_board_and_is_not_asked_again(repo, night, cli):
    assert "--answer ID TEXT: D1 D2 Q1" in cli("report")
    assert "It has: D1, D2, Q1" in cli("report", "--ratify", "D9", status=1)
    assert "no recommendation" in cli("report", "--ratify", "Q1", status=1)
    assert "needs your words" in cli("report", "--reopen", "D2", " ", status=1)
    cli("report", "--ratify", "d1")
    assert "T-2 is To Do again" in cli("report", "--reopen", "D2", "the newer · always")
    assert statuses(repo) == {"T-1": "Done", "T-2": "To Do", "T-4": "To Do"}
    assert not task(repo, 2).criteria[0].checked
    asked = [field.label for field in build_form(take_survey(paths_at(repo), os.environ, "standin")).fields]
    assert [label[:2] for label in asked if "T-" in label] == ["Q1"]

    cli("report", "--answer", "Q1", "5 MB")
    assert "parked" not in task(repo, 4).labels
    assert [row["settled"]["word"] for row in json.loads(cli("report", "--json"))["ratify"]] == [
        "ratified",
        "reopened",
        "answered",
    ]
    survey = take_survey(paths_at(repo), os.environ, "standin")
    assert [field.label for field in build_form(survey).fields if "T-" in field.label] == []
    finish(survey, {"gate": "true"}, say=print, stop=threading.Event())
    charter = read_charter(newest_charter(repo))
    assert [decision.partition("Owner: ")[2] for decision in charter.decisions] == [
        "keep",
        "the newer · always",
        "5 MB",
    ]
    assert [row.task for row in charter.first_wave] == ["T-2", "T-4"]
    assert "does not have it" in cli("report", "--ratify", "D2")


def test_of_what_was_denied_only_commands_are_offered_as_grants(repo):
    denied = (
        "npm ci",
        "/bin/sh x.sh",
        "CI=1 make",
        "/srv/shop/notes",
        "../../notes 1 made",
        "Claude wants to",
        "x " * 300,
    )
    write_atomic(repo / "codex/closeout-x-loop1.md", render_closeout(Closeout("shop", 1, "c" * 64, denied=denied)))
    assert take_survey(paths_at(repo), os.environ, "standin").denied_commands == list(denied[:3])


def test_a_ruling_on_a_completed_task_is_reopened_as_one_new_task(repo, night, cli):
    (repo / "backlog/completed").mkdir()
    (repo / "backlog/tasks/t-1 - Task-1.md").rename(repo / "backlog/completed/t-1 - Task-1.md")
    for _ in range(2):
        cli("report", "--reopen", "D1", "no")
    assert [each.title for each in read_board(repo).tasks if "Owner: no" in each.description] == ["Reopen T-1 (Task 1)"]


def test_an_agent_cannot_settle_a_ruling_or_give_verify_a_command(repo, night):
    env = {**os.environ, AGENT_MARK: f"{paths_at(repo).id}:w1"}
    for args in (("report", "--ratify", "D1"), ("verify", "T-1", "--on", "0d", "--check", "touch ran")):
        assert "Only the owner" in support.loopdeck(repo, *args, env=env, check=False).stderr


async def test_the_closeout_is_read_and_settled_by_its_keys(repo, night):
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.press("C")
        await owner.reach(MorningPage)
        await owner.see("2 of 3 landed")
        await owner.see("Is [b]1/0[/b] an error?")
        await owner.until(lambda: owner.app.screen.takes_keys and owner.app.keystrokes.quiet)
        await owner.press("down", "y")
        await owner.see("✓ T-1")
        await owner.see("kept")
        await owner.press("y", "down")
        await owner.until(lambda: owner.app.keystrokes.quiet)
        await owner.press("r")
        await owner.see("T-2: What holds instead?")
        await owner.press(*"new", "enter")
        await owner.see("changed: new")
        assert (statuses(repo)["T-1"], statuses(repo)["T-2"]) == ("Done", "To Do")


async def test_what_did_not_happen_leads_the_page_and_is_no_ruling(repo, night):
    path = newest_closeout(repo)
    write_atomic(path, render_closeout(replace(read_closeout(path), undone=("Not pushed: main is frozen.",))))
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.press("C")
        await owner.reach(MorningPage)
        await owner.see("✗ Not pushed: main is frozen.")
        await owner.until(lambda: owner.app.screen.takes_keys)
        await owner.press("y", "down")
        await owner.until(lambda: owner.app.keystrokes.quiet)
        await owner.press("r")
        await owner.see("Your answer")
        assert not (repo / "codex/loop3/SETTLED.md").exists()


def test_done_is_measured_by_verify_on_the_target_branch_and_what_fails_is_reopened(repo, cli):
    assert "board" in cli("verify", status=1)
    for number in range(1, 6):
        add_task(repo, number)
        edit_task(repo, f"T-{number}", status=TaskStage.TODO if number == 5 else TaskStage.DONE)
    commit(repo, {"f1": "landed"})
    write_atomic(repo / "f2", "only in the owner's checkout")
    cli("verify", "T-1", "T-2", "T-5", "--on", "2020-01-01")
    for command in ("false", "test -f f1", "false", "test -f f1"):
        assert command in cli("verify", "T-3", "--on", "7d", "--check", command)
    assert "is no date" in cli("verify", "T-3", "--on", "soon", status=1)
    edit_task(repo, "T-4", add_labels=["verify:soon"])

    assert "T-1, T-2 is due" in " ".join(take_survey(paths_at(repo), os.environ, "standin").warnings)
    said = cli("verify", status=1)
    for line in ("T-1 (Task 1) passed", "T-2 (Task 2) failed", "T-3 (Task 3) later", "T-4 (Task 4) unusable"):
        assert line in said
    assert "T-5" not in said
    assert (task(repo, 1).done, task(repo, 1).labels) == (True, ())
    assert (task(repo, 2).status, task(repo, 2).labels) == ("To Do", ("verify:2020-01-01",))
    assert "exited 1" in task(repo, 2).notes
    assert "passed: test -f f1" in cli("verify", "t-3")
    assert "awaits no evidence" in cli("verify", "T-5", status=1)


def test_verify_runs_no_command_from_an_agents_text_and_a_failed_setup_reopens_nothing(repo, home, cli, tmp_path):
    add_task(repo, 1, check="", labels=["verify:2020-01-01"])
    edit_task(repo, "T-1", status=TaskStage.DONE, note=f"Parked:\nverify-cmd: touch {tmp_path}/ran")
    assert "unusable" in cli("verify", status=1)
    assert not (tmp_path / "ran").exists()
    cli("verify", "T-1", "--on", "0d", "--check", "false")
    configure(home, 'setup = "exit 9"\n')
    assert "setup command" in cli("verify", status=1)
    assert task(repo, 1).done


async def test_a_task_lands_as_evidence_later_and_is_verified_from_the_interface(repo, cli):
    add_task(repo, 1)
    cli("verify", "T-1", "--on", "0d", "--check", "grep 1 f1")
    write_charter(repo)
    await run_through(repo)
    assert [(row.task, row.reason) for row in read_closeout(newest_closeout(repo)).parked] == [
        ("T-1", "evidence-later")
    ]
    async with at_the_deck(repo) as owner:
        await owner.reach(MorningPage)
        await owner.see("can be verified from")
        await owner.press("escape")
        owner.app.main.perform("verify")
        await owner.see("T-1 (Task 1) passed: grep 1 f1")
