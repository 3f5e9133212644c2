import errno
import os
import shutil
import signal
import sys
import time

import psutil
import pytest

from loopdeck.agents.outbox import MessageSender
from loopdeck.board.backlog import edit
from loopdeck.loop import events as ev
from loopdeck.model.errors import Refusal
from loopdeck.runner import driver
from loopdeck.store.database import Database
from tests import crash
from tests.harness import deck_at, paths_at, running_deck
from tests.runner.loops import Watched, add_task, configure, landed, run_through, running, statuses, write_charter
from tests.support import git, wait_until, worktrees_of
from tests.tmux import Tmux, needs_tmux

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("point", crash.SAMPLE, ids=str)
def test_no_work_is_lost_and_nothing_lands_twice_when_the_app_is_killed(tmp_path, point):
    outcome, crashed = crash.run_scene(tmp_path, point)
    assert crashed
    assert outcome == crash.EXPECTED[point.scene]


async def test_no_work_is_lost_in_a_reboot_and_the_frozen_charter_still_holds(repo, tmp_path):
    # Whether it is resumed or starts again from its brief, the lane finds the half that it did before.
    first = f"mkdir {tmp_path}/began && echo half >half && exec sleep 999"
    add_task(repo, 1, f"[[run {first}]][[run mv half f1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until((worktrees_of(repo) / "loop1-w1/half").exists)
    write_charter(repo, gate="false")
    async with deck_at(repo) as deck:
        assert "has changed" in (await deck.loop.run()).notices[0]
        await Watched(deck).closed()
    assert landed(repo) == ["T-1"]


async def test_no_work_is_lost_when_a_parked_tasks_worktree_is_deleted_before_its_retry(repo, tmp_path):
    asks = r"[[next]][[say QUESTION: May I?]]"
    add_task(repo, 1, f"[[run test -f half && mv half f1; mkdir {tmp_path}/once && touch half]]{asks}")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.item("May I?")
        await watched.loop.pause()
        await watched.loop.park("T-1")
        await watched.until(lambda: not watched.loop._code._runner.state.jobs)
        shutil.rmtree(worktrees_of(repo) / "loop1-w1")
        await watched.loop.retry("T-1")
        await watched.loop.resume()
        await watched.closed()
    assert landed(repo) == ["T-1"]


async def test_no_work_is_lost_when_the_journal_cannot_be_written(repo, tmp_path):
    add_task(repo, 1, f"[[until {tmp_path}/go]][[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: "w1 has started" in watched.story() and statuses(repo)["T-1"] == "In Progress")
        db = watched.deck._services.db
        db.execute("PRAGMA query_only = ON")
        (tmp_path / "go").touch()
        item = await watched.item("The journal cannot be written")
        await watched.until(lambda: any(isinstance(each, ev.TurnEnded) for each in watched.loop._code._runner._waiting))
        assert watched.loop.view().state == "paused" and landed(repo) == []
        with pytest.raises(Refusal, match="Nothing was deleted"):
            await watched.deck.answer(item.id, "yes")
        db.execute("PRAGMA query_only = OFF")
        await watched.loop.resume()
        await watched.closed()
    assert landed(repo) == ["T-1"]


async def test_a_full_disk_pauses_the_loop_and_parks_nothing(repo, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    add_task(repo, 1)
    write_charter(repo)
    with monkeypatch.context() as patch:
        patch.setattr(edit, "write_atomic", full)
        async with running(repo) as watched:
            await watched.until(lambda: watched.loop.view().state == "paused")
            assert "disk is full" in watched.story()
            patch.undo()
            await watched.loop.resume()
            await watched.closed()
    assert landed(repo) == ["T-1"] and statuses(repo) == {"T-1": "Done"}


async def test_no_work_is_lost_to_a_damaged_state_or_to_a_loop_that_starts_over_without_its_store(repo, tmp_path):
    add_task(repo, 1, f"[[write precious x]][[until {tmp_path}/never]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until((worktrees_of(repo) / "loop1-w1/precious").exists)
    db = Database(paths_at(repo).database)
    db.put("loop", "loop1", '{"policy": 7')
    db.close()
    async with deck_at(repo) as deck:
        assert "Nothing was deleted" in deck.inbox()[0].card.text
        with pytest.raises(Refusal, match="damaged"):
            await deck.loop.run()
    for path in paths_at(repo).state.glob("deck.db*"):
        path.unlink()
    add_task(repo, 1)
    async with running(repo) as watched:
        await watched.closed()
    assert git(repo, "diff", "--name-only", "main~", "main") == "f1"
    kept = git(repo, "for-each-ref", "--format=%(refname)", "refs/loopdeck/kept")
    assert git(repo, "show", f"{kept}:precious") == "x"


async def test_a_time_that_passes_while_the_machine_sleeps_is_noticed(repo, home, tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "SLICE_S", 0.2)
    configure(home, "[loop]\nsilence_minutes = 600\n")
    add_task(repo, 1, f"[[until {tmp_path}/never]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: "w1 has started" in watched.story() and not watched.loop._code._runner.state.jobs)
        await watched.loop.overnight(True, time.time() + 600)
        # After a suspend the wall clock has jumped, and the clock that asyncio sleeps by has not.
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + 8 * 3600)
        await watched.until(lambda: not watched.loop.view().overnight)
        assert [lane.name for lane in watched.loop.view().lanes] == ["w1"]


@needs_tmux
def test_a_loop_lands_while_the_attached_terminal_has_stopped_reading(repo, tmp_path):
    add_task(repo, 1, f"[[until {tmp_path}/go]][[run seq 50000]][[write f1 1]]")
    add_task(repo, 2, needs=[1])
    write_charter(repo)
    with running_deck(repo) as cli, Tmux([sys.executable, "-m", "loopdeck", "run"], repo, cli.env) as tmux:
        wait_until(lambda: tmux.run("display", "-p", "#{alternate_on}").strip() == "1", tmux.screen)
        terminal = psutil.Process(int(tmux.run("display", "-p", "#{pid}")))
        terminal.send_signal(signal.SIGSTOP)
        try:
            (tmp_path / "go").touch()
            cli("run", "--headless")
        finally:
            terminal.send_signal(signal.SIGCONT)
    assert landed(repo) == ["T-1", "T-2"]


async def test_a_prompt_that_cannot_be_typed_overnight_goes_to_a_new_agent(repo, tmp_path, monkeypatch):
    async def deaf(self, typed_at):
        raise Refusal("The text never appeared in the input box.")

    monkeypatch.setattr(MessageSender, "_paste", deaf)
    add_task(repo, 1, f"[[run mkdir {tmp_path}/once || touch f1]]")
    write_charter(repo)
    said = await run_through(repo, overnight=True)
    assert "a prompt could not be typed to w1: The text never appeared" in said
    assert landed(repo) == ["T-1"]
